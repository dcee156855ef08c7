from fastvec.cli.main import main

main(prog_name="fastvec")
