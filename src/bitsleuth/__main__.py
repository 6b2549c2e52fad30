from bitsleuth.cli import main

main()
