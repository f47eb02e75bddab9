from specc.cli.main import main

main()
