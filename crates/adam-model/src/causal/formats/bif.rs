//! Parses the structure of a Bayesian network in the Bayesian Interchange Format. Probability
//! tables are ignored.

use adam_core::diagnostic::{Diagnostic, quote_text};

use super::{
    graph_builder::{AttributeMap, GraphBuilder},
    scanner::{GraphScanner, GraphToken},
};

pub const OPENING_KEYWORDS: [&str; 3] = ["network", "variable", "probability"];

pub fn parse_bif(mut scanner: GraphScanner) -> Result<GraphBuilder, Diagnostic> {
    let mut builder = GraphBuilder::default();
    let mut families = Vec::new();
    let no_attributes = AttributeMap::new();
    while scanner.token != GraphToken::End {
        if !scanner.is_keyword(&OPENING_KEYWORDS) {
            return Err(scanner.build_expected_error("`variable` or `probability`"));
        }
        let offset = scanner.start;
        match scanner.consume_name("a keyword")?.to_lowercase().as_str() {
            "probability" => families.push(parse_family(&mut scanner)?),
            "variable" => {
                let name = scanner.consume_name("a variable's name")?;
                builder
                    .add_variable(&name, &no_attributes, &no_attributes)
                    .map_err(|diagnostic| {
                        diagnostic.with_location(&scanner.locate_offset(offset))
                    })?;
            }
            _ => {
                while scanner.token != GraphToken::Punctuation("{") {
                    scanner.consume_name("`{`")?;
                }
            }
        }
        scanner.skip_brackets('{', '}')?;
    }
    for family in families {
        for (index, FamilyMember { offset, name }) in family.iter().enumerate() {
            let result = match index {
                _ if !builder.has_variable(name) => Err(Diagnostic::new(format!(
                    "{} is not declared",
                    quote_text(name)
                ))
                .with_hint("Add a `variable` block for it, or correct its spelling.")),
                0 => Ok(()),
                _ => builder.add_link(name, &family[0].name, &no_attributes),
            };
            result
                .map_err(|diagnostic| diagnostic.with_location(&scanner.locate_offset(*offset)))?;
        }
    }
    Ok(builder)
}

struct FamilyMember {
    /// The byte offset of the name in the file.
    offset: usize,
    name: String,
}

/// Parses `( effect | cause, cause )`. Older files omit the bar and commas.
fn parse_family(scanner: &mut GraphScanner) -> Result<Vec<FamilyMember>, Diagnostic> {
    let mut names = Vec::new();
    scanner.expect_symbol("(")?;
    while !scanner.consume_symbol(")")? {
        if !(scanner.consume_symbol("|")? || scanner.consume_symbol(",")?) {
            names.push(FamilyMember {
                offset: scanner.start,
                name: scanner.consume_name("a variable's name or `)`")?,
            });
        }
    }
    Ok(names)
}
