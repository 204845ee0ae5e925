from forecastai.cli import main

main()
