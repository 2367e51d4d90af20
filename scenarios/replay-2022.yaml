# yaml-language-server: $schema=../schemas/bssds.schema.json
#
# Each event moves prices by the same share, and rates by the same points, as between the two closes
# that its comment names. VIX takes the level that it had.
schemaVersion: bssds/1.0
scenarioMetadata:
  scenarioID: "b3e233f9-020b-472a-be13-00ce28454a06"
  name: "Replay of 2022"
  description: "Markets move as they did when inflation forced rates up and shares and bonds fell together, starting from today's levels."
  author: "Adam"
  creationDate: "2027-01-02"

globalParameters:
  simulationStartDate: "2026-01-01"
  simulationEndDate: "2026-10-10"
  timestep: "1D"
  monteCarloRuns: 10000

timeline:
  # 2022-01-03 to 2022-03-08
  - eventID: "WarAndOil"
    trigger: { onDate: "2026-01-02" }
    duration: "64D"
    ramp: "64D"
    eventDefinition:
      eventType: "MarketShock"
      description: "War in Europe sends oil and inflation higher."
      shockParameters:
        - { variable: "SP500_Index", shockFunction: { percentage_change: -0.130 } }
        - { variable: "VIX_Index", shockFunction: { absolute_value: 35.1 } }
        - { variable: "Baa_Credit_Spread", shockFunction: { absolute_change: 0.53 } }
        - { variable: "High_Yield_Spread", shockFunction: { absolute_change: 0.98 } }
        - { variable: "Fed_Funds_Rate", shockFunction: { absolute_change: 0.00 } }
        - { variable: "US_2Y_Yield", shockFunction: { absolute_change: 0.85 } }
        - { variable: "US_10Y_Yield", shockFunction: { absolute_change: 0.23 } }
        - { variable: "WTI_Oil_Price", shockFunction: { percentage_change: 0.627 } }
        - { variable: "Gold_Price", shockFunction: { percentage_change: 0.138 } }
        - { variable: "Dollar_Index", shockFunction: { percentage_change: 0.019 } }

  # 2022-03-08 to 2022-06-16
  - eventID: "FedCatchesUp"
    trigger: { onDate: "2026-03-07" }
    duration: "100D"
    ramp: "100D"
    eventDefinition:
      eventType: "MarketShock"
      description: "The Fed raises rates at its fastest pace in decades."
      shockParameters:
        - { variable: "SP500_Index", shockFunction: { percentage_change: -0.121 } }
        - { variable: "VIX_Index", shockFunction: { absolute_value: 33.0 } }
        - { variable: "Baa_Credit_Spread", shockFunction: { absolute_change: -0.22 } }
        - { variable: "High_Yield_Spread", shockFunction: { absolute_change: 1.14 } }
        - { variable: "Fed_Funds_Rate", shockFunction: { absolute_change: 1.50 } }
        - { variable: "US_2Y_Yield", shockFunction: { absolute_change: 1.51 } }
        - { variable: "US_10Y_Yield", shockFunction: { absolute_change: 1.42 } }
        - { variable: "WTI_Oil_Price", shockFunction: { percentage_change: -0.049 } }
        - { variable: "Gold_Price", shockFunction: { percentage_change: -0.094 } }
        - { variable: "Dollar_Index", shockFunction: { percentage_change: 0.026 } }

  # 2022-06-16 to 2022-08-16
  - eventID: "SummerRally"
    trigger: { onDate: "2026-06-15" }
    duration: "61D"
    ramp: "61D"
    eventDefinition:
      eventType: "MarketShock"
      description: "Hopes of an early peak in rates lift shares."
      shockParameters:
        - { variable: "SP500_Index", shockFunction: { percentage_change: 0.174 } }
        - { variable: "VIX_Index", shockFunction: { absolute_value: 19.7 } }
        - { variable: "Baa_Credit_Spread", shockFunction: { absolute_change: 0.14 } }
        - { variable: "High_Yield_Spread", shockFunction: { absolute_change: -0.92 } }
        - { variable: "Fed_Funds_Rate", shockFunction: { absolute_change: 0.75 } }
        - { variable: "US_2Y_Yield", shockFunction: { absolute_change: 0.11 } }
        - { variable: "US_10Y_Yield", shockFunction: { absolute_change: -0.46 } }
        - { variable: "WTI_Oil_Price", shockFunction: { percentage_change: -0.241 } }
        - { variable: "Gold_Price", shockFunction: { percentage_change: -0.044 } }
        - { variable: "Dollar_Index", shockFunction: { percentage_change: 0.008 } }

  # 2022-08-16 to 2022-10-12
  - eventID: "HigherForLonger"
    trigger: { onDate: "2026-08-15" }
    duration: "57D"
    ramp: "57D"
    eventDefinition:
      eventType: "MarketShock"
      description: "Inflation persists, and shares and bonds fall to their lows."
      shockParameters:
        - { variable: "SP500_Index", shockFunction: { percentage_change: -0.169 } }
        - { variable: "VIX_Index", shockFunction: { absolute_value: 33.6 } }
        - { variable: "Baa_Credit_Spread", shockFunction: { absolute_change: 0.00 } }
        - { variable: "High_Yield_Spread", shockFunction: { absolute_change: 1.06 } }
        - { variable: "Fed_Funds_Rate", shockFunction: { absolute_change: 0.75 } }
        - { variable: "US_2Y_Yield", shockFunction: { absolute_change: 1.03 } }
        - { variable: "US_10Y_Yield", shockFunction: { absolute_change: 1.09 } }
        - { variable: "WTI_Oil_Price", shockFunction: { percentage_change: -0.016 } }
        - { variable: "Gold_Price", shockFunction: { percentage_change: -0.058 } }
        - { variable: "Dollar_Index", shockFunction: { percentage_change: 0.053 } }
