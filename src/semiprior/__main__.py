from semiprior.cli.app import run

run()
