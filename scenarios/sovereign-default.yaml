# yaml-language-server: $schema=../schemas/bssds.schema.json
schemaVersion: bssds/1.0
scenarioMetadata:
  scenarioID: "92f7882f-5ea7-4b15-97fa-f74c96fbae00"
  name: "Euro-area sovereign default"
  description: "A large euro-area government misses a payment, and the euro and shares fall. Where losses at banks strain dollar funding, corporate credit tightens too."
  author: "Adam"
  creationDate: "2027-01-01"

globalParameters:
  simulationStartDate: "2026-01-01"
  simulationEndDate: "2026-12-31"
  timestep: "1D"
  monteCarloRuns: 10000

eventPrimitives:
  # The euro debt scares of spring 2010 and summer 2011: the euro fell 11% and 8%,
  # shares fell 14% and 18%, and gold rose 7% and 4%.
  FlightFromEurope: &FlightFromEurope
    eventType: "MarketShock"
    description: "Money leaves the euro and shares for dollars and gold."
    shockParameters:
      - variable: "EURUSD_FX_Rate"
        shockFunction: "percentage_change"
        distribution: { type: "Normal", mean: -0.11, std_dev: 0.03 }
        ramp: "30D"
      - variable: "SP500_Index"
        shockFunction: "percentage_change"
        distribution: { type: "StudentT", df: 5, mean: -0.17, scale: 0.04 }
        ramp: "30D"
      - variable: "Gold_Price"
        shockFunction: "percentage_change"
        distribution: { type: "Uniform", min: 0.02, max: 0.09 }
        ramp: "30D"
      - correlationMatrix:
          - ["EURUSD_FX_Rate", "SP500_Index", 0.6]
          - ["EURUSD_FX_Rate", "Gold_Price", -0.2]
          - ["SP500_Index", "Gold_Price", -0.3]

timeline:
  - eventID: "MissedPayment"
    trigger: { onDate: "2026-03-16" }
    duration: "35D"
    eventDefinition:
      <<: *FlightFromEurope
      eventType: "CreditEvent"
      description: "A large euro-area government misses a bond payment and money flees the euro."

  # The mean, 0.8, is near the funding spread's rise around Russia's default in 1998.
  - eventID: "BankLosses"
    trigger: { afterEvent: "MissedPayment", delay: "14D" }
    duration: "45D"
    eventDefinition:
      eventType: "CreditEvent"
      description: "Banks that hold the defaulted bonds pay more to borrow dollars."
      shockParameters:
        - variable: "LIBOR_OIS_Spread"
          shockFunction: "absolute_change"
          distribution: { type: "Exponential", lambda: 1.25 }
          ramp: "14D"

  # July to October 1998: the credit spread widened by a point.
  - eventID: "CreditTightens"
    trigger: { onCondition: "LIBOR_OIS_Spread > 1.0" }
    duration: "60D"
    eventDefinition:
      eventType: "CreditEvent"
      description: "Banks short of dollars pull back from lending to companies."
      shockParameters:
        - variable: "Baa_Credit_Spread"
          shockFunction: { absolute_change: 1.0 }
          ramp: "30D"
