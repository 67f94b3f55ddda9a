from robomdp_launcher import main

main()
