"""Virtual USB devices with physics behind them."""
