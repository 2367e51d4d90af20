//! The Graph Modelling Language, as networkx and DoWhy write it.

use std::collections::HashMap;

use adam_core::diagnostic::{Diagnostic, quote_text};

use super::{
    graph_builder::{AttributeMap, GraphBuilder},
    scanner::{GraphScanner, GraphToken},
};

pub fn parse_gml(mut scanner: GraphScanner) -> Result<GraphBuilder, Diagnostic> {
    while !scanner.is_keyword(&["graph"]) {
        scanner.consume_name("`graph`")?;
        parse_value(&mut scanner)?;
    }
    scanner.advance_token()?;
    scanner.expect_symbol("[")?;
    let mut nodes = Vec::new();
    let mut edges = Vec::new();
    let mut is_directed = true;
    while !scanner.consume_symbol("]")? {
        let offset = scanner.start;
        match scanner
            .consume_name("a key or `]`")?
            .to_lowercase()
            .as_str()
        {
            "node" => nodes.push((offset, parse_record(&mut scanner)?)),
            "edge" => edges.push((offset, parse_record(&mut scanner)?)),
            "directed" => is_directed = parse_value(&mut scanner)? != "0",
            _ => _ = parse_value(&mut scanner)?,
        }
    }
    if scanner.token != GraphToken::End {
        return Err(scanner
            .build_expected_error("the end of the file")
            .with_hint("Keep one graph in a file."));
    }
    let mut builder = GraphBuilder::default();
    let mut names = HashMap::new();
    for (offset, node) in nodes {
        add_node(&mut builder, &mut names, node)
            .map_err(|diagnostic| diagnostic.with_location(&scanner.locate_offset(offset)))?;
    }
    for (offset, edge) in edges {
        add_edge(&mut builder, &names, edge, is_directed)
            .map_err(|diagnostic| diagnostic.with_location(&scanner.locate_offset(offset)))?;
    }
    Ok(builder)
}

/// Adds a node, named by its label as in networkx.
fn add_node(
    builder: &mut GraphBuilder,
    names: &mut HashMap<String, String>,
    mut node: AttributeMap,
) -> Result<(), Diagnostic> {
    let id = node
        .remove("id")
        .ok_or_else(|| Diagnostic::new("this node has no id").with_hint("Give it one."))?;
    let name = node
        .remove("label")
        .or_else(|| node.remove("name"))
        .unwrap_or_else(|| id.clone());
    if builder.has_variable(&name) || names.contains_key(&id) {
        let diagnostic = Diagnostic::new(format!(
            "{} has the id or label of an earlier node",
            quote_text(&name)
        ));
        return Err(diagnostic.with_hint("Give each node a unique id and label."));
    }
    builder.add_variable(&name, &AttributeMap::new(), &node)?;
    names.insert(id, name);
    Ok(())
}

fn add_edge(
    builder: &mut GraphBuilder,
    names: &HashMap<String, String>,
    mut edge: AttributeMap,
    is_directed: bool,
) -> Result<(), Diagnostic> {
    let mut take_endpoint = |key: &str| {
        let id = edge
            .remove(key)
            .ok_or_else(|| Diagnostic::new(format!("this edge has no {key}")))?;
        names.get(&id).ok_or_else(|| {
            Diagnostic::new(format!("no node has the id {}", quote_text(&id)))
                .with_hint("Declare it, as in `node [ id 1 label \"X\" ]`.")
        })
    };
    let cause = take_endpoint("source")?;
    let effect = take_endpoint("target")?;
    if is_directed {
        builder.add_link(cause, effect, &edge)
    } else {
        Err(GraphBuilder::build_undirected_error(cause, effect)
            .with_hint("Write `directed 1`, if each edge runs from cause to effect."))
    }
}

fn parse_record(scanner: &mut GraphScanner) -> Result<AttributeMap, Diagnostic> {
    let mut attributes = AttributeMap::new();
    scanner.expect_symbol("[")?;
    while !scanner.consume_symbol("]")? {
        let key = scanner.consume_name("a key or `]`")?;
        attributes.insert(key.to_lowercase(), parse_value(scanner)?);
    }
    Ok(attributes)
}

/// Parses a value. A nested list, such as `graphics […]`, is skipped.
fn parse_value(scanner: &mut GraphScanner) -> Result<String, Diagnostic> {
    match scanner.token {
        GraphToken::Punctuation("[") => scanner.skip_brackets('[', ']').map(|()| String::new()),
        _ => scanner
            .consume_name("a value")
            .map(|text| decode_entities(&text)),
    }
}

/// Decodes entities such as `&#233;` and `&amp;`, which GML uses because it is ASCII.
fn decode_entities(text: &str) -> String {
    let decode_entity = |entity: &str| match entity {
        "amp" => Some('&'),
        "quot" => Some('"'),
        "lt" => Some('<'),
        "gt" => Some('>'),
        _ => char::from_u32(entity.strip_prefix('#')?.parse().ok()?),
    };
    let mut pieces = text.split('&');
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(first, |text, piece| {
        match piece
            .split_once(';')
            .and_then(|(entity, rest)| Some((decode_entity(entity)?, rest)))
        {
            Some((c, rest)) => text + c.encode_utf8(&mut [0; 4]) + rest,
            None => text + "&" + piece,
        }
    })
}
