from specc.cli.main import program

program()
