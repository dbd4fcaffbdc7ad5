from hyperood.cli import main

main()
