from fastrt.cli import main

main()
