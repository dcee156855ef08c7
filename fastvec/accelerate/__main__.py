import sys

from fastvec.accelerate.runner import run_program

if __name__ == "__main__":
    run_program(sys.argv[1:])
