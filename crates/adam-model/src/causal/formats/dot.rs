//! Graphviz's DOT, and dagitty's dialect of it, which adds the arrows `<-` and `<->`.

use adam_core::{diagnostic::Diagnostic, limits};

use super::{
    graph_builder::{AttributeMap, GraphBuilder},
    scanner::{GraphScanner, GraphToken},
};

pub const OPENING_KEYWORDS: [&str; 7] = ["strict", "digraph", "graph", "dag", "pdag", "mag", "pag"];

pub fn parse_dot(scanner: GraphScanner) -> Result<GraphBuilder, Diagnostic> {
    let mut parser = DotParser {
        scanner,
        builder: GraphBuilder::default(),
        depth: 0,
    };
    if parser.scanner.is_keyword(&["strict"]) {
        parser.scanner.advance_token()?;
    }
    parser.parse_subgraph(&DefaultAttributes::default())?;
    match parser.scanner.token {
        GraphToken::End => Ok(parser.builder),
        _ => Err((parser.scanner.build_expected_error("the end of the file"))
            .with_hint("Keep one graph in a file.")),
    }
}

struct DotParser<'a> {
    scanner: GraphScanner<'a>,
    builder: GraphBuilder,
    depth: u64,
}

/// Attributes set by `node […]` and `edge […]`, in scope until the end of the subgraph.
#[derive(Clone, Default)]
struct DefaultAttributes {
    node: AttributeMap,
    edge: AttributeMap,
}

impl DotParser<'_> {
    /// Parses a graph, a subgraph or a bare `{…}`, and returns its nodes.
    fn parse_subgraph(&mut self, outer: &DefaultAttributes) -> Result<Vec<String>, Diagnostic> {
        self.depth += 1;
        let scanner = &mut self.scanner;
        (limits::GRAPH_DEPTH.check_amount(self.depth)).map_err(|diagnostic| {
            diagnostic.with_location(&scanner.locate_offset(scanner.start))
        })?;
        if !scanner.consume_symbol("{")? {
            scanner.advance_token()?;
            if scanner.token != GraphToken::Punctuation("{") {
                scanner.consume_name("`{`")?;
            }
            scanner.expect_symbol("{")?;
        }
        self.builder.account_memory(&[], &outer.node)?;
        self.builder.account_memory(&[], &outer.edge)?;
        let mut defaults = outer.clone();
        let mut nodes = Vec::new();
        while !self.scanner.consume_symbol("}")? {
            if !(self.scanner.consume_symbol(";")? || self.scanner.consume_symbol(",")?) {
                self.parse_statement(&mut defaults, &mut nodes)?;
            }
        }
        self.depth -= 1;
        nodes.sort();
        nodes.dedup();
        Ok(nodes)
    }

    fn parse_statement(
        &mut self,
        defaults: &mut DefaultAttributes,
        nodes: &mut Vec<String>,
    ) -> Result<(), Diagnostic> {
        let is_keyword = |keyword| self.scanner.is_keyword(&[keyword]);
        let is_node = is_keyword("node");
        let is_edge = is_keyword("edge");
        let is_graph = is_keyword("graph");
        let start_offset = self.scanner.start;
        let mut endpoints = vec![self.parse_endpoint(defaults)?];
        if self.scanner.consume_symbol("=")? {
            return self.parse_value().map(drop);
        }
        let mut arrows = Vec::new();
        while let GraphToken::Punctuation(
            arrow @ ("->" | "<-" | "<->" | "--" | "@-@" | "@->" | "<-@"),
        ) = self.scanner.token
        {
            arrows.push((arrow, self.scanner.start));
            self.scanner.advance_token()?;
            endpoints.push(self.parse_endpoint(defaults)?);
        }
        let explicit_attributes = self.parse_attributes()?;
        match (arrows.is_empty(), is_node, is_edge) {
            (true, true, _) => defaults.node.extend(explicit_attributes),
            (true, _, true) => defaults.edge.extend(explicit_attributes),
            (true, ..) if is_graph => {}
            _ => {
                let no_attributes = AttributeMap::new();
                let node_attributes = if arrows.is_empty() {
                    &explicit_attributes
                } else {
                    &no_attributes
                };
                for name in endpoints.iter().flatten() {
                    (self
                        .builder
                        .add_variable(name, &defaults.node, node_attributes))
                    .map_err(|diagnostic| {
                        diagnostic.with_location(&self.scanner.locate_offset(start_offset))
                    })?;
                }
                self.builder.account_memory(&[], &defaults.edge)?;
                let mut attributes = defaults.edge.clone();
                attributes.extend(explicit_attributes);
                for ((arrow, offset), pair) in arrows.into_iter().zip(endpoints.windows(2)) {
                    (self.add_edges(&pair[0], arrow, &pair[1], &attributes)).map_err(
                        |diagnostic| diagnostic.with_location(&self.scanner.locate_offset(offset)),
                    )?;
                }
                nodes.extend(endpoints.into_iter().flatten());
            }
        }
        Ok(())
    }

    fn add_edges(
        &mut self,
        left: &[String],
        arrow: &str,
        right: &[String],
        attributes: &AttributeMap,
    ) -> Result<(), Diagnostic> {
        let get_attribute = |key| attributes.get(key).map(String::as_str);
        // An invisible edge only affects layout.
        if get_attribute("style").is_some_and(|style| style.contains("invis")) {
            return Ok(());
        }
        for (a, b) in left.iter().flat_map(|a| right.iter().map(move |b| (a, b))) {
            match (arrow, get_attribute("dir")) {
                ("<->", _) | (_, Some("both")) => self.builder.add_confounded_pair(a, b)?,
                ("<-", _) | (_, Some("back")) => self.builder.add_link(b, a, attributes)?,
                ("->", None) | (_, Some("forward")) => self.builder.add_link(a, b, attributes)?,
                _ => return Err(GraphBuilder::build_undirected_error(a, b)),
            }
        }
        Ok(())
    }

    /// Parses one endpoint of an edge: a node with an optional port, or a subgraph.
    fn parse_endpoint(&mut self, defaults: &DefaultAttributes) -> Result<Vec<String>, Diagnostic> {
        if self.scanner.is_keyword(&["subgraph"])
            || self.scanner.token == GraphToken::Punctuation("{")
        {
            return self.parse_subgraph(defaults);
        }
        let name = self.scanner.consume_name("a variable's name")?;
        while self.scanner.consume_symbol(":")? {
            self.scanner.consume_name("a port")?;
        }
        Ok(vec![name])
    }

    /// Parses attribute lists. dagitty allows attributes without values, such as `latent`.
    fn parse_attributes(&mut self) -> Result<AttributeMap, Diagnostic> {
        let mut attributes = AttributeMap::new();
        while self.scanner.consume_symbol("[")? {
            while !self.scanner.consume_symbol("]")? {
                if !(self.scanner.consume_symbol(",")? || self.scanner.consume_symbol(";")?) {
                    let key = self.scanner.consume_name("an attribute or `]`")?;
                    let value = if self.scanner.consume_symbol("=")? {
                        self.parse_value()?
                    } else {
                        "true".to_owned()
                    };
                    attributes.insert(key.to_lowercase(), value);
                }
            }
        }
        Ok(attributes)
    }

    /// Parses an attribute value. An HTML label is presentational and is skipped.
    fn parse_value(&mut self) -> Result<String, Diagnostic> {
        match self.scanner.token {
            GraphToken::Punctuation("<") => {
                self.scanner.skip_brackets('<', '>').map(|()| String::new())
            }
            _ => self.scanner.consume_name("a value"),
        }
    }
}
