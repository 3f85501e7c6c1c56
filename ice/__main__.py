from ice.cli import main

main()
