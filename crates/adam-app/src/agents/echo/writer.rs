//! Appends sentences to sections and records every fact that they cite.

use adam_simulation::results::RunResult;
use indexmap::IndexMap;

use super::{
    AnalysisSection, RunAnalysis, RunFact, SectionTopic, SentenceTemplates,
    extraction::FactExtractor,
};

pub(super) struct AnalysisWriter<'a> {
    pub extractor: FactExtractor<'a>,
    templates: &'a SentenceTemplates,
    pub topic: SectionTopic,
    sections: Vec<AnalysisSection>,
    cited_facts: IndexMap<String, RunFact>,
}

impl<'a> AnalysisWriter<'a> {
    pub fn new(run: &'a RunResult, templates: &'a SentenceTemplates) -> Self {
        Self {
            extractor: FactExtractor { run },
            templates,
            topic: SectionTopic::Focus,
            sections: Vec::new(),
            cited_facts: IndexMap::new(),
        }
    }

    pub fn into_analysis(self) -> RunAnalysis {
        RunAnalysis {
            sections: self.sections,
            facts: self.cited_facts.into_values().collect(),
        }
    }

    /// Appends the template `key`. `facts` maps each of its placeholders to a fact.
    pub fn write_sentence<const N: usize>(&mut self, key: &str, facts: [(&str, RunFact); N]) {
        let format_placeholder = |placeholder: &str| {
            facts
                .iter()
                .filter(|(name, _)| *name == placeholder)
                .map(|(_, fact)| fact.value.to_string())
                .collect()
        };
        let sentence = self.templates.render_sentence(key, format_placeholder);
        match self
            .sections
            .last_mut()
            .filter(|section| section.topic == self.topic)
        {
            Some(section) => section.text = format!("{} {sentence}", section.text),
            None => self.sections.push(AnalysisSection {
                topic: self.topic,
                text: sentence,
            }),
        }
        self.cited_facts
            .extend(facts.into_iter().map(|(_, fact)| (fact.id.clone(), fact)));
    }
}
