from raterstan.cli import main

main()
