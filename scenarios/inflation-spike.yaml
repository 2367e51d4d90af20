# yaml-language-server: $schema=../schemas/bssds.schema.json
schemaVersion: bssds/1.0
scenarioMetadata:
  scenarioID: "a16424ba-4459-4428-9508-06a2c13a8624"
  name: "Inflation and rate spike"
  description: "Inflation returns and the Fed raises rates all year, so bonds and shares fall together. Where the 10-year yield passes 6%, share valuations break."
  author: "Adam"
  creationDate: "2027-01-01"

globalParameters:
  simulationStartDate: "2026-01-01"
  simulationEndDate: "2026-12-31"
  timestep: "1D"
  monteCarloRuns: 10000

timeline:
  # Inflation peaked at 9% in June 2022.
  - eventID: "PricesSurge"
    trigger: { onDate: "2026-01-15" }
    duration: "240D"
    eventDefinition:
      eventType: "MacroeconomicShock"
      description: "Price rises spread from goods to services and wages."
      shockParameters:
        - variable: "US_CPI_Inflation"
          shockFunction: "absolute_value"
          distribution: { type: "Triangular", min: 6, mode: 9, max: 10.5 }
          ramp: "165D"

  # January to 12 October 2022: short rates rose 3.6 points and the 10-year
  # yield 2.4.
  - eventID: "FedTightens"
    trigger: { afterEvent: "PricesSurge", delay: "30D" }
    duration: "240D"
    eventDefinition:
      eventType: "MacroeconomicShock"
      description: "The Fed raises rates at every meeting and long yields follow."
      shockParameters:
        - variable: "Fed_Funds_Rate"
          shockFunction: "absolute_change"
          distribution: { type: "Normal", mean: 3.6, std_dev: 0.7 }
          ramp: "240D"
        - variable: "US_10Y_Yield"
          shockFunction: "absolute_change"
          distribution: { type: "Normal", mean: 2.4, std_dev: 0.5 }
          ramp: "240D"
        - correlationMatrix:
            - ["Fed_Funds_Rate", "US_10Y_Yield", 0.7]

  # 16 August to 12 October 2022: shares fell 17%.
  - eventID: "ValuationsBreak"
    trigger: { onCondition: "US_10Y_Yield > 6 and US_CPI_Inflation > 7.5" }
    duration: "57D"
    eventDefinition:
      eventType: "MarketShock"
      description: "Investors give up on early rate cuts and sell expensive shares."
      shockParameters:
        - variable: "SP500_Index"
          shockFunction: "percentage_change"
          distribution: { type: "Beta", alpha: 3, beta: 3, min: -0.27, max: -0.07 }
          ramp: "57D"
