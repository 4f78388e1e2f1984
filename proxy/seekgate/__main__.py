from seekgate.cli import app

app(prog_name="seekgate")
