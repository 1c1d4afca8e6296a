from jaxhormone.cli.main import app

app(prog_name="jaxhormone")
