"""Learning on a tuned config: one model of what each step does, which serves every command."""
