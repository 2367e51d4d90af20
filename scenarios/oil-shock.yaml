# yaml-language-server: $schema=../schemas/bssds.schema.json
schemaVersion: bssds/1.0
scenarioMetadata:
  scenarioID: "1a316afd-76e4-49fa-b615-c49ff0cd317c"
  name: "Oil supply shock"
  description: "War closes a major export route and the oil price more than doubles. Where it passes 130 dollars, fear of recession drives shares down further."
  author: "Adam"
  creationDate: "2027-01-01"

globalParameters:
  simulationStartDate: "2026-01-01"
  simulationEndDate: "2026-12-31"
  timestep: "1D"
  monteCarloRuns: 10000

timeline:
  # 16 July to 11 October 1990, around the invasion of Kuwait: oil rose 120% and
  # gold 8%.
  - eventID: "ExportsHalted"
    trigger: { onDate: "2026-02-16" }
    duration: "120D"
    eventDefinition:
      eventType: "GeopoliticalEvent"
      description: "Fighting closes a major oil export route."
      shockParameters:
        - variable: "WTI_Oil_Price"
          shockFunction: "percentage_change"
          distribution: { type: "LogNormal", mu: 0.18, sigma: 0.3 }
          ramp: "45D"
        - variable: "Gold_Price"
          shockFunction: "percentage_change"
          distribution: { type: "Normal", mean: 0.08, std_dev: 0.05 }
          ramp: "45D"
        - correlationMatrix:
            - ["WTI_Oil_Price", "Gold_Price", 0.4]

  # Shares fell 20% in the same months of 1990. Dearer oil has already taken
  # about 8% by the time this fires.
  - eventID: "RecessionFears"
    trigger: { onCondition: "WTI_Oil_Price > 130" }
    duration: "40D"
    eventDefinition:
      eventType: "MarketShock"
      description: "Investors sell shares as fuel bills threaten a recession."
      shockParameters:
        - variable: "SP500_Index"
          shockFunction: "percentage_change"
          distribution: { type: "StudentT", df: 5, mean: -0.13, scale: 0.03 }
          ramp: "40D"

  # The last quarter of 1990: growth was -3.6% annualised.
  - eventID: "SpendingFalls"
    trigger: { afterEvent: "RecessionFears", delay: "45D" }
    duration: "90D"
    eventDefinition:
      eventType: "MacroeconomicShock"
      description: "Households cut other spending to pay for fuel."
      shockParameters:
        - variable: "US_GDP_Growth"
          shockFunction: "absolute_value"
          distribution: { type: "Normal", mean: -3.6, std_dev: 1 }
          ramp: "30D"
