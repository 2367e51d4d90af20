# yaml-language-server: $schema=../schemas/bssds.schema.json
#
# Each event moves prices by the same share, and rates by the same points, as between the two closes
# that its comment names. VIX takes the level that it had.
schemaVersion: bssds/1.0
scenarioMetadata:
  scenarioID: "5f9d09fa-664c-4fda-8070-d71058669f40"
  name: "Replay of the 2008 crisis"
  description: "Markets move as they did from the failure of Lehman Brothers to the low of March 2009, starting from today's levels."
  author: "Adam"
  creationDate: "2027-01-02"

globalParameters:
  simulationStartDate: "2026-01-01"
  simulationEndDate: "2026-06-28"
  timestep: "1D"
  monteCarloRuns: 10000

timeline:
  # 2008-09-12 to 2008-10-10
  - eventID: "LehmanFails"
    trigger: { onDate: "2026-01-02" }
    duration: "28D"
    ramp: "28D"
    eventDefinition:
      eventType: "MarketShock"
      description: "An investment bank fails and lending between banks stops."
      shockParameters:
        - { variable: "SP500_Index", shockFunction: { percentage_change: -0.282 } }
        - { variable: "VIX_Index", shockFunction: { absolute_value: 70.0 } }
        - { variable: "Baa_Credit_Spread", shockFunction: { absolute_change: 1.43 } }
        - { variable: "High_Yield_Spread", shockFunction: { absolute_change: 6.82 } }
        - { variable: "LIBOR_OIS_Spread", shockFunction: { absolute_change: 3.22 } }
        - { variable: "Fed_Funds_Rate", shockFunction: { absolute_change: -1.31 } }
        - { variable: "US_2Y_Yield", shockFunction: { absolute_change: -0.61 } }
        - { variable: "US_10Y_Yield", shockFunction: { absolute_change: 0.15 } }
        - { variable: "WTI_Oil_Price", shockFunction: { percentage_change: -0.235 } }
        - { variable: "Gold_Price", shockFunction: { percentage_change: 0.105 } }
        - { variable: "Dollar_Index", shockFunction: { percentage_change: 0.071 } }

  # 2008-10-10 to 2008-11-20
  - eventID: "CreditFreezes"
    trigger: { onDate: "2026-01-30" }
    duration: "41D"
    ramp: "41D"
    eventDefinition:
      eventType: "MarketShock"
      description: "Companies cannot borrow, and investors flee to Treasuries."
      shockParameters:
        - { variable: "SP500_Index", shockFunction: { percentage_change: -0.163 } }
        - { variable: "VIX_Index", shockFunction: { absolute_value: 80.9 } }
        - { variable: "Baa_Credit_Spread", shockFunction: { absolute_change: 1.06 } }
        - { variable: "High_Yield_Spread", shockFunction: { absolute_change: 4.12 } }
        - { variable: "LIBOR_OIS_Spread", shockFunction: { absolute_change: -2.46 } }
        - { variable: "Fed_Funds_Rate", shockFunction: { absolute_change: -0.30 } }
        - { variable: "US_2Y_Yield", shockFunction: { absolute_change: -0.62 } }
        - { variable: "US_10Y_Yield", shockFunction: { absolute_change: -0.79 } }
        - { variable: "WTI_Oil_Price", shockFunction: { percentage_change: -0.369 } }
        - { variable: "Gold_Price", shockFunction: { percentage_change: -0.107 } }
        - { variable: "Dollar_Index", shockFunction: { percentage_change: 0.054 } }

  # 2008-11-20 to 2009-01-06
  - eventID: "Respite"
    trigger: { onDate: "2026-03-12" }
    duration: "47D"
    ramp: "47D"
    eventDefinition:
      eventType: "MarketShock"
      description: "Rate cuts and rescues bring a brief rally."
      shockParameters:
        - { variable: "SP500_Index", shockFunction: { percentage_change: 0.242 } }
        - { variable: "VIX_Index", shockFunction: { absolute_value: 38.6 } }
        - { variable: "Baa_Credit_Spread", shockFunction: { absolute_change: -0.15 } }
        - { variable: "High_Yield_Spread", shockFunction: { absolute_change: -2.80 } }
        - { variable: "Fed_Funds_Rate", shockFunction: { absolute_change: -0.40 } }
        - { variable: "US_2Y_Yield", shockFunction: { absolute_change: -0.20 } }
        - { variable: "US_10Y_Yield", shockFunction: { absolute_change: -0.59 } }
        - { variable: "WTI_Oil_Price", shockFunction: { percentage_change: -0.006 } }
        - { variable: "Gold_Price", shockFunction: { percentage_change: 0.152 } }
        - { variable: "Dollar_Index", shockFunction: { percentage_change: -0.043 } }

  # 2009-01-06 to 2009-03-09
  - eventID: "FinalSlide"
    trigger: { onDate: "2026-04-28" }
    duration: "62D"
    ramp: "62D"
    eventDefinition:
      eventType: "MarketShock"
      description: "Fear for the largest banks takes shares to their low."
      shockParameters:
        - { variable: "SP500_Index", shockFunction: { percentage_change: -0.276 } }
        - { variable: "VIX_Index", shockFunction: { absolute_value: 49.7 } }
        - { variable: "Baa_Credit_Spread", shockFunction: { absolute_change: -0.37 } }
        - { variable: "High_Yield_Spread", shockFunction: { absolute_change: 2.18 } }
        - { variable: "Fed_Funds_Rate", shockFunction: { absolute_change: 0.11 } }
        - { variable: "US_2Y_Yield", shockFunction: { absolute_change: 0.16 } }
        - { variable: "US_10Y_Yield", shockFunction: { absolute_change: 0.38 } }
        - { variable: "WTI_Oil_Price", shockFunction: { percentage_change: -0.032 } }
        - { variable: "Gold_Price", shockFunction: { percentage_change: 0.060 } }
        - { variable: "Dollar_Index", shockFunction: { percentage_change: 0.073 } }
