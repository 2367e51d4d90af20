# yaml-language-server: $schema=../schemas/bssds.schema.json
schemaVersion: bssds/1.0
scenarioMetadata:
  scenarioID: "0ceed152-bd8b-4b13-842b-35c68fe0cbc0"
  name: "Pandemic"
  description: "A new virus sets off a month-long crash and shuts much of the economy for a quarter. Shares then recover part of the fall, so the worst day comes long before the year ends."
  author: "Adam"
  creationDate: "2027-01-01"

globalParameters:
  simulationStartDate: "2026-01-01"
  simulationEndDate: "2026-12-31"
  timestep: "1D"
  monteCarloRuns: 10000

timeline:
  # 19 February to 23 March 2020: shares fell 34%, VIX peaked at 83 and the
  # credit spread widened 2.3 points.
  - eventID: "Outbreak"
    trigger: { onDate: "2026-02-19" }
    duration: "33D"
    eventDefinition:
      eventType: "MarketShock"
      description: "Markets crash as a new virus spreads between continents."
      shockParameters:
        - variable: "SP500_Index"
          shockFunction: "percentage_change"
          distribution: { type: "StudentT", df: 6, mean: -0.33, scale: 0.04 }
          ramp: "33D"
        - variable: "VIX_Index"
          shockFunction: "absolute_value"
          distribution: { type: "Triangular", min: 55, mode: 80, max: 95 }
          ramp: "26D"
        - variable: "Baa_Credit_Spread"
          shockFunction: "absolute_change"
          distribution: { type: "Normal", mean: 2.2, std_dev: 0.45 }
          ramp: "33D"
        - correlationMatrix:
            - ["SP500_Index", "VIX_Index", -0.7]
            - ["SP500_Index", "Baa_Credit_Spread", -0.6]
            - ["VIX_Index", "Baa_Credit_Spread", 0.5]

  # The second quarter of 2020: growth was -28% annualised and unemployment rose
  # 9 points.
  - eventID: "Lockdown"
    trigger: { afterEvent: "Outbreak", delay: "25D" }
    duration: "90D"
    eventDefinition:
      eventType: "MacroeconomicShock"
      description: "Governments close shops, offices and borders."
      shockParameters:
        - variable: "US_GDP_Growth"
          shockFunction: "absolute_value"
          distribution: { type: "Beta", alpha: 2, beta: 4, min: -34, max: -8 }
          ramp: "14D"
        - variable: "US_Unemployment_Rate"
          shockFunction: "absolute_change"
          distribution: { type: "Triangular", min: 4, mode: 9, max: 11 }
          ramp: "45D"
        - correlationMatrix:
            - ["US_GDP_Growth", "US_Unemployment_Rate", -0.8]

  # March 2020: the policy rate fell to about zero within a month.
  - eventID: "EmergencyCuts"
    trigger: { onCondition: "VIX_Index > 60 and Baa_Credit_Spread > 3.7" }
    duration: "270D"
    eventDefinition:
      eventType: "MacroeconomicShock"
      description: "With credit markets seizing up, the Fed cuts rates to zero and keeps them there."
      shockParameters:
        - variable: "Fed_Funds_Rate"
          shockFunction: { absolute_value: 0.1 }
          ramp: "21D"

  # 23 March to 8 June 2020: shares rose 45% and the credit spread narrowed 1.5
  # points. Here that rally is the best case.
  - eventID: "ReliefRally"
    trigger: { afterEvent: "Outbreak", delay: "40D" }
    duration: "77D"
    eventDefinition:
      eventType: "MarketShock"
      description: "Government support draws buyers back to shares and corporate bonds."
      shockParameters:
        - variable: "SP500_Index"
          shockFunction: "percentage_change"
          distribution: { type: "Uniform", min: 0.05, max: 0.45 }
          ramp: "77D"
        - variable: "Baa_Credit_Spread"
          shockFunction: "absolute_change"
          distribution: { type: "Uniform", min: -1.5, max: -0.3 }
          ramp: "77D"
        - correlationMatrix:
            - ["SP500_Index", "Baa_Credit_Spread", -0.7]
