"""Installing CmdStan, compiling programs and running chains, independently of any model."""
