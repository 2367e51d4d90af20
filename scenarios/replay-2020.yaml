# yaml-language-server: $schema=../schemas/bssds.schema.json
#
# Each event moves prices by the same share, and rates by the same points, as between the two closes
# that its comment names. VIX takes the level that it had.
schemaVersion: bssds/1.0
scenarioMetadata:
  scenarioID: "4a40e33a-d59f-4620-9c82-31b5b519394b"
  name: "Replay of March 2020"
  description: "Markets move as they did in the five weeks in which the world locked down, and in the rebound that followed, starting from today's levels."
  author: "Adam"
  creationDate: "2027-01-02"

globalParameters:
  simulationStartDate: "2026-01-01"
  simulationEndDate: "2026-04-21"
  timestep: "1D"
  monteCarloRuns: 10000

timeline:
  # 2020-02-19 to 2020-03-09
  - eventID: "VirusSpreads"
    trigger: { onDate: "2026-01-02" }
    duration: "19D"
    ramp: "19D"
    eventDefinition:
      eventType: "MarketShock"
      description: "The virus reaches Europe and an oil price war begins."
      shockParameters:
        - { variable: "SP500_Index", shockFunction: { percentage_change: -0.189 } }
        - { variable: "VIX_Index", shockFunction: { absolute_value: 54.5 } }
        - { variable: "Baa_Credit_Spread", shockFunction: { absolute_change: 0.88 } }
        - { variable: "High_Yield_Spread", shockFunction: { absolute_change: 3.11 } }
        - { variable: "LIBOR_OIS_Spread", shockFunction: { absolute_change: 0.30 } }
        - { variable: "Fed_Funds_Rate", shockFunction: { absolute_change: -0.50 } }
        - { variable: "US_2Y_Yield", shockFunction: { absolute_change: -1.04 } }
        - { variable: "US_10Y_Yield", shockFunction: { absolute_change: -1.02 } }
        - { variable: "WTI_Oil_Price", shockFunction: { percentage_change: -0.418 } }
        - { variable: "Gold_Price", shockFunction: { percentage_change: 0.042 } }
        - { variable: "Dollar_Index", shockFunction: { percentage_change: 0.003 } }

  # 2020-03-09 to 2020-03-23
  - eventID: "DashForCash"
    trigger: { onDate: "2026-01-21" }
    duration: "14D"
    ramp: "14D"
    eventDefinition:
      eventType: "MarketShock"
      description: "Economies shut, and investors sell everything for dollars."
      shockParameters:
        - { variable: "SP500_Index", shockFunction: { percentage_change: -0.185 } }
        - { variable: "VIX_Index", shockFunction: { absolute_value: 61.6 } }
        - { variable: "Baa_Credit_Spread", shockFunction: { absolute_change: 1.38 } }
        - { variable: "High_Yield_Spread", shockFunction: { absolute_change: 4.19 } }
        - { variable: "LIBOR_OIS_Spread", shockFunction: { absolute_change: 0.75 } }
        - { variable: "Fed_Funds_Rate", shockFunction: { absolute_change: -0.94 } }
        - { variable: "US_2Y_Yield", shockFunction: { absolute_change: -0.10 } }
        - { variable: "US_10Y_Yield", shockFunction: { absolute_change: 0.22 } }
        - { variable: "WTI_Oil_Price", shockFunction: { percentage_change: -0.249 } }
        - { variable: "Gold_Price", shockFunction: { percentage_change: -0.073 } }
        - { variable: "Dollar_Index", shockFunction: { percentage_change: 0.076 } }

  # 2020-03-23 to 2020-06-08
  - eventID: "Rescue"
    trigger: { onDate: "2026-02-04" }
    duration: "77D"
    ramp: "77D"
    eventDefinition:
      eventType: "MarketShock"
      description: "Central banks and treasuries stand behind the markets."
      shockParameters:
        - { variable: "SP500_Index", shockFunction: { percentage_change: 0.445 } }
        - { variable: "VIX_Index", shockFunction: { absolute_value: 25.8 } }
        - { variable: "Baa_Credit_Spread", shockFunction: { absolute_change: -1.50 } }
        - { variable: "High_Yield_Spread", shockFunction: { absolute_change: -5.36 } }
        - { variable: "LIBOR_OIS_Spread", shockFunction: { absolute_change: -1.06 } }
        - { variable: "Fed_Funds_Rate", shockFunction: { absolute_change: -0.08 } }
        - { variable: "US_2Y_Yield", shockFunction: { absolute_change: -0.06 } }
        - { variable: "US_10Y_Yield", shockFunction: { absolute_change: 0.12 } }
        - { variable: "WTI_Oil_Price", shockFunction: { percentage_change: 0.636 } }
        - { variable: "Gold_Price", shockFunction: { percentage_change: 0.091 } }
        - { variable: "Dollar_Index", shockFunction: { percentage_change: -0.059 } }
