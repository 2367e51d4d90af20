# yaml-language-server: $schema=../schemas/bssds.schema.json
schemaVersion: bssds/1.0
scenarioMetadata:
  scenarioID: "3d4cea33-f665-448e-8314-b4dcf20ba72e"
  name: "Cyberattack on payment systems"
  description: "Malware stops banks from settling with one another for a week. If their funding costs climb far enough, investors dump shares and business stalls."
  author: "Adam"
  creationDate: "2027-01-01"

globalParameters:
  simulationStartDate: "2026-01-01"
  simulationEndDate: "2026-12-31"
  timestep: "1D"
  monteCarloRuns: 10000

eventPrimitives:
  # September 2001, when markets last closed for days: shares fell 12%, VIX
  # reached 44 and the credit spread widened by half a point.
  ForcedSelling: &ForcedSelling
    eventType: "MarketShock"
    description: "Investors sell whatever they can to raise cash."
    shockParameters:
      - variable: "SP500_Index"
        shockFunction: "percentage_change"
        distribution: { type: "Normal", mean: -0.12, std_dev: 0.04 }
      - variable: "VIX_Index"
        shockFunction: "absolute_value"
        distribution: { type: "Uniform", min: 40, max: 60 }
      - variable: "Baa_Credit_Spread"
        shockFunction: "absolute_change"
        distribution: { type: "Triangular", min: 0.2, mode: 0.55, max: 1.2 }
      - correlationMatrix:
          - ["SP500_Index", "VIX_Index", -0.7]
          - ["SP500_Index", "Baa_Credit_Spread", -0.5]
          - ["VIX_Index", "Baa_Credit_Spread", 0.4]

timeline:
  # The median, 1.4, is the funding spread's peak in March 2020.
  - eventID: "SettlementOutage"
    trigger: { onDate: "2026-02-09" }
    duration: "7D"
    eventDefinition:
      eventType: "OperationalRiskEvent"
      description: "Banks cannot tell which payments have settled and stop lending to each other."
      shockParameters:
        - variable: "LIBOR_OIS_Spread"
          shockFunction: "absolute_value"
          distribution: { type: "LogNormal", mu: 0.34, sigma: 0.5 }

  - eventID: "DashForCash"
    trigger: { onCondition: "LIBOR_OIS_Spread > 1.1" }
    duration: "10D"
    eventDefinition:
      <<: *ForcedSelling
      description: "Cut off from short-term funding, banks and funds sell shares and bonds to raise cash."

  # A month at the pace of the mild recession of 1990-91.
  - eventID: "CommerceStalls"
    trigger: { afterEvent: "DashForCash", delay: "10D" }
    duration: "30D"
    eventDefinition:
      eventType: "TechnologicalDisruption"
      description: "Wages and invoices go unpaid while payment records are rebuilt."
      shockParameters:
        - variable: "US_GDP_Growth"
          shockFunction: "absolute_value"
          distribution: { type: "Uniform", min: -3.6, max: -1.9 }
