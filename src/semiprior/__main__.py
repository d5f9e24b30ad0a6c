from semiprior.cli.app import main

main()
