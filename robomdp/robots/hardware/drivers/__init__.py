"""The built-in drivers. Each implements `robomdp.robots.hardware.driver.Driver`."""
