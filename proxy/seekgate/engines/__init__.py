"""The engines: what each accepts, and the connection to one."""
