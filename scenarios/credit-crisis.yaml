# yaml-language-server: $schema=../schemas/bssds.schema.json
schemaVersion: bssds/1.0
scenarioMetadata:
  scenarioID: "f1c9c784-30e6-496f-a4ac-11b3d71854a1"
  name: "Credit crisis"
  description: "A large lender fails, bank funding dries up, and shares and corporate bonds fall for ten weeks. Where credit becomes dear enough, a deep recession follows."
  author: "Adam"
  creationDate: "2027-01-01"

globalParameters:
  simulationStartDate: "2026-01-01"
  simulationEndDate: "2026-12-31"
  timestep: "1D"
  monteCarloRuns: 10000

timeline:
  # 12 September to 10 October 2008: the funding spread rose 3.2 points.
  - eventID: "LenderFails"
    trigger: { onDate: "2026-03-02" }
    duration: "35D"
    eventDefinition:
      eventType: "CreditEvent"
      description: "A large lender fails and banks stop trusting one another."
      shockParameters:
        - variable: "LIBOR_OIS_Spread"
          shockFunction: "absolute_change"
          distribution: { type: "Triangular", min: 1.5, mode: 3.2, max: 4.2 }
          ramp: "28D"

  # 12 September to 20 November 2008: shares fell 40%, oil 52% and the euro 12%,
  # and the credit spread widened 2.5 points.
  - eventID: "FireSales"
    trigger: { afterEvent: "LenderFails", delay: "3D" }
    duration: "70D"
    eventDefinition:
      eventType: "MarketShock"
      description: "Leveraged investors meet margin calls by selling into a falling market."
      shockParameters:
        - variable: "SP500_Index"
          shockFunction: "percentage_change"
          distribution: { type: "Normal", mean: -0.38, std_dev: 0.07 }
          ramp: "66D"
        - variable: "Baa_Credit_Spread"
          shockFunction: "absolute_change"
          distribution: { type: "LogNormal", mu: 0.92, sigma: 0.25 }
          ramp: "66D"
        - variable: "WTI_Oil_Price"
          shockFunction: "percentage_change"
          distribution: { type: "Uniform", min: -0.55, max: -0.3 }
          ramp: "66D"
        - variable: "EURUSD_FX_Rate"
          shockFunction: { percentage_change: -0.12 }
          ramp: "66D"
        - correlationMatrix:
            - ["SP500_Index", "Baa_Credit_Spread", -0.7]
            - ["SP500_Index", "WTI_Oil_Price", 0.5]
            - ["Baa_Credit_Spread", "WTI_Oil_Price", -0.4]

  # Growth averaged -6.5% over the winter of 2008-09, and unemployment rose 3.3
  # points in three quarters.
  - eventID: "DeepRecession"
    trigger: { onCondition: "Baa_Credit_Spread > 4.5" }
    duration: "180D"
    eventDefinition:
      eventType: "MacroeconomicShock"
      description: "Firms that cannot refinance cut investment and jobs."
      shockParameters:
        - variable: "US_GDP_Growth"
          shockFunction: "absolute_value"
          distribution: { type: "Normal", mean: -6.5, std_dev: 1.5 }
          ramp: "30D"
        - variable: "US_Unemployment_Rate"
          shockFunction: "absolute_change"
          distribution: { type: "Uniform", min: 2, max: 3.5 }
          ramp: "180D"
        - correlationMatrix:
            - ["US_GDP_Growth", "US_Unemployment_Rate", -0.8]
