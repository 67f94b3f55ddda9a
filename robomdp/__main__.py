from robomdp.cli.app import main

main()
