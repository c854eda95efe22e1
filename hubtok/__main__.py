from hubtok.cli import main

main()
