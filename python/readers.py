"""Extracts the main table of a document as flat records."""

import json
import re
from typing import Any


def readJson(request: dict[str, Any]) -> dict[str, Any]:
    return extract_main_table(json.loads(request["text"]))


def readJsonLines(request: dict[str, Any]) -> dict[str, Any]:
    rows = []
    for index, line in enumerate(request["text"].split("\n")):
        try:
            if line.strip():
                rows.append(json.loads(line))
        except ValueError:
            raise ValueError(f"line {index + 1} is not one complete JSON value")
    return extract_main_table(rows)


def readGeoJson(request: dict[str, Any]) -> dict[str, Any]:
    document = json.loads(request["text"])
    features = [document] if document["type"] == "Feature" else document.get("features")
    if not isinstance(features, list) or not features:
        raise ValueError("the GeoJSON document has no features")
    if not all(isinstance(feature, dict) for feature in features):
        raise ValueError("a GeoJSON feature is not an object")
    records = []
    omitted: dict[str, str] = {}
    for feature in features:
        record: dict[str, Any] = {}
        flatten_record(feature.get("properties") or {}, "", record, omitted)
        geometry = feature.get("geometry") or {}
        geometry_type = geometry.get("type")
        feature_fields = [("id", feature.get("id")), ("geometry", geometry_type)]
        if geometry_type == "Point":
            feature_fields.extend(
                zip(
                    ("longitude", "latitude", "altitude"),
                    geometry.get("coordinates") or [],
                )
            )
        elif geometry_type:
            omitted["geometry"] = "the coordinates of shapes other than points"
        for name, value in feature_fields:
            if value is not None:
                record["feature." + name if name in record else name] = value
        records.append(record)
    return {"records": records, "leftOut": list(omitted.values())}


def readXml(request: dict[str, Any]) -> dict[str, Any]:
    document = parse_xml(strip_xml_declarations(request["text"]))
    # Unwrap single-child elements, so that a document with no repeated element is one record.
    while len(document) == 1 and isinstance(next(iter(document.values())), dict):
        document = next(iter(document.values()))
    return extract_main_table(document)


def strip_xml_declarations(text: str) -> str:
    """Keeps only elements and text, so that no entity defined in a DTD is expanded."""
    pattern = (
        r"<!--.*?-->|<\?.*?\?>|<!\[CDATA\[.*?\]\]>|<!DOCTYPE[^>\[]*(?:\[.*?\])?\s*>"
    )
    markup = re.compile(pattern, re.DOTALL)
    segments = markup.split(text)
    for index, declaration in enumerate(markup.findall(text)):
        if declaration.startswith("<![CDATA["):
            segments[index] += (
                declaration[9:-3].replace("&", "&amp;").replace("<", "&lt;")
            )
    return "".join(segments)


def parse_xml(text: str) -> dict[str, Any]:
    """Converts XML to nested dicts and lists. An element's own text has the empty key."""
    quoted_tag_pattern = re.compile(
        r"""((?:[^>"']|"[^"]*"|'[^']*')*)>(.*)""", re.DOTALL
    )
    attribute_pattern = re.compile(r"""([^\s=]+)\s*=\s*("[^"]*"|'[^']*')""")
    ancestors: list[tuple[str, dict[str, Any], str]] = []
    child_elements: list[tuple[dict[str, Any], str]] = []
    repeated_names = set()
    tag = ""
    content = ""
    data: dict[str, Any] = {}
    for segment in text.split("<")[1:]:
        tag_body, delimiter, trailing_text = segment.partition(">")
        if ('"' in tag_body and tag_body.count('"') % 2) or (
            "'" in tag_body and tag_body.count("'") % 2
        ):
            tag_match = quoted_tag_pattern.match(segment)
            tag_body, delimiter, trailing_text = (
                (tag_match.group(1), ">", tag_match.group(2))
                if tag_match
                else ("", "", "")
            )
        if (
            not tag_body
            or not delimiter
            or (tag_body[0] == "/" and tag_body[1:].rstrip() != tag)
        ):
            raise ValueError(f"the XML is malformed inside <{tag}>")
        if tag_body[0] != "/":
            ancestors.append((tag, data, content))
            tag, data, content = tag_body.rstrip("/").split()[0], {}, ""
            if "=" in tag_body:
                for name, value in attribute_pattern.findall(tag_body):
                    if not name.startswith(("xmlns", "xsi:", "m:")):
                        data[name.rpartition(":")[2]] = unescape_xml(value[1:-1])
        if tag_body[0] == "/" or tag_body[-1] == "/":
            name, cell = tag.rpartition(":")[2], unescape_xml(content.strip()) or None
            element: Any = data or cell
            if cell and len(data) == 1 and "name" in data:
                # <field name="price">5</field> is a cell, and not a row.
                name, element = data["name"], cell
            elif name == "Value" and set(data) == {"id", "value"}:
                # So is SDMX's <Value id="CURRENCY" value="USD"/>.
                name, element = data["id"], data["value"]
            elif cell and data:
                data[""] = cell
            tag, data, content = ancestors.pop()
            if name not in data:
                data[name] = element
                if isinstance(element, dict):
                    child_elements.append((data, name))
            elif isinstance(data[name], list):
                data[name].append(element)
            else:
                data[name] = [data[name], element]
                repeated_names.add(name)
        if trailing_text and not trailing_text.isspace():
            content += trailing_text
    if ancestors:
        raise ValueError(f"the XML ends inside <{tag}>")
    # An element that repeats under any parent is a list under every parent.
    for parent, name in child_elements:
        if name in repeated_names and isinstance(parent[name], dict):
            parent[name] = [parent[name]]
    return data


def unescape_xml(text: str) -> str:
    if "&" not in text:
        return text
    entities = {"lt": "<", "gt": ">", "amp": "&", "quot": '"', "apos": "'"}
    segments = text.split("&")
    for index in range(1, len(segments)):
        name, _, rest = segments[index].partition(";")
        if name.startswith("#"):
            code_point = int(name.lstrip("#x"), 16 if name.startswith("#x") else 10)
            segments[index] = chr(code_point) + rest
        elif name in entities:
            segments[index] = entities[name] + rest
        else:
            raise ValueError(f"the XML has the unknown entity &{name[:20]};")
    return "".join(segments)


def extract_main_table(document: Any) -> dict[str, Any]:
    """Returns the table with the most numbers, and lists the others in `leftOut`."""
    tables: dict[str, list[Any]] = {}
    single_records: dict[str, list[Any]] = {}
    collect_tables(document, "", {}, tables, single_records)
    if not tables and "" in single_records:
        tables[""] = single_records.pop("")
    if not tables:
        raise ValueError("the document contains no list of records")
    main_path = max(
        tables,
        key=lambda path: (estimate_number_count(tables[path]), len(tables[path])),
    )
    # Merge lists with similar fields, such as shares and bonds, into one table.
    fields = set(tables[main_path][0][1])
    parts: dict[str, list[Any]] = {}
    for path, table in list(tables.items()) + list(single_records.items()):
        table_fields = set(table[0][1])
        is_similar = table_fields == fields or len(table_fields & fields) >= max(
            2, len(table_fields | fields) / 3
        )
        if path == main_path or (is_similar and not is_nested_path(path, main_path)):
            parts[path] = parts.get(path, []) + table
    records = []
    omitted: dict[str, str] = {}
    for path, table in parts.items():
        for labels, row in table:
            record = dict(labels)
            flatten_record(row, "", record, omitted)
            if len(parts) > 1:
                record["listed under"] = path
            records.append(record)
    other_paths = [
        path for path in tables if not any(is_nested_path(path, part) for part in parts)
    ]
    notes = [f"the list `{path}`" for path in other_paths]
    return {"records": records, "leftOut": notes + list(omitted.values())}


def is_nested_path(first: str, second: str) -> bool:
    """Returns whether either path is a prefix of the other."""
    return all(a == b for a, b in zip(first.split("."), second.split(".")) if a and b)


def collect_tables(
    value: Any,
    path: str,
    labels: dict[str, Any],
    tables: dict[str, list[Any]],
    single_records: dict[str, list[Any]],
) -> None:
    """Adds each row under its path, with the non-numeric strings of its ancestors as labels."""
    rows = extract_rows(value)
    if rows is None and isinstance(value, dict):
        if value and is_flat(value):
            single_records.setdefault(path, []).append((labels, value))
        for key, child in value.items():
            collect_tables(
                child, f"{path}.{key}" if path else key, labels, tables, single_records
            )
    if rows is None and isinstance(value, list):
        for index, child in enumerate(value):
            collect_tables(child, f"{path}[{index}]", labels, tables, single_records)
    for row in rows or []:
        tables.setdefault(path, []).append((labels, row))
        if not is_flat(row):
            cells: dict[str, Any] = {}
            flatten_record(row, "", cells, {})
            # Prefix the labels, so that an account's name is not read as a holding's name.
            child_labels = dict(labels)
            for key, cell in cells.items():
                if isinstance(cell, str) and not is_number(cell) and " | " not in cell:
                    child_labels[f"{path.rpartition('.')[2] or 'group'} {key}"] = cell
            for key, child in row.items():
                collect_tables(
                    child,
                    f"{path}.{key}" if path else key,
                    child_labels,
                    tables,
                    single_records,
                )


def extract_rows(value: Any) -> list[dict[str, Any]] | None:
    if isinstance(value, list):
        return parse_row_list([row for row in value if row is not None])
    if isinstance(value, dict) and value:
        return (
            parse_split_layout(value)
            or parse_column_layout(value)
            or parse_keyed_layout(value)
        )
    return None


def parse_row_list(rows: list[Any]) -> list[dict[str, Any]] | None:
    """Parses a list of records, or a list of cell lists whose first may be a header."""
    if rows and all(isinstance(row, dict) for row in rows):
        return rows
    if not rows or not all(isinstance(row, list) for row in rows):
        return None
    titles = [cell for cell in rows[0] if isinstance(cell, str) and cell[:1].isalpha()]
    is_header = len(rows) > 1 and len(titles) == len(rows[0])
    return build_records(rows[0], rows[1:]) if is_header else build_records([], rows)


def parse_split_layout(value: dict[str, Any]) -> list[dict[str, Any]] | None:
    """Parses {"columns": [...], "data": [[...], ...]}, with an optional index."""
    header = value.get("columns") or value.get("column_names")
    body = value.get("data") or value.get("rows")
    if not isinstance(header, list) or not isinstance(body, list):
        return None
    if not all(isinstance(row, list) for row in body):
        return None
    rows = build_records(header, body)
    index = value.get("index")
    if isinstance(index, list) and len(index) == len(rows):
        return add_index_column(index, rows)
    return rows


def parse_column_layout(value: dict[str, Any]) -> list[dict[str, Any]] | None:
    """Parses {"date": [...], "close": [...]}, ignoring scalar metadata fields."""
    columns = {name: part for name, part in value.items() if isinstance(part, list)}
    parts = list(columns.values())
    if len(parts) < min(2, len(value)) or len({len(part) for part in parts}) != 1:
        return None
    if not parts[0] or any(isinstance(part[0], (list, dict)) for part in parts):
        return None
    if any(isinstance(part, dict) for part in value.values()):
        return None
    if all(key[:1].isdigit() for key in value):
        return add_index_column(list(columns), build_records([], parts))
    return [dict(zip(columns, cells)) for cells in zip(*parts)]


def build_records(header: list[Any], rows: list[list[Any]]) -> list[dict[str, Any]]:
    names = [str(name["name"] if isinstance(name, dict) else name) for name in header]
    column_count = max(len(row) for row in rows)
    names += [f"column {index + 1}" for index in range(len(names), column_count)]
    if len(set(names)) < len(names):
        raise ValueError("two columns have the same name")
    return [dict(zip(names, row)) for row in rows]


def parse_keyed_layout(value: dict[str, Any]) -> list[dict[str, Any]] | None:
    """Parses a dict of rows or of columns. Row keys, such as dates, begin with a digit."""
    is_dated = all(key[:1].isdigit() for key in value)
    if is_dated and len(value) > 1 and is_flat(value):
        return add_index_column(
            list(value), [{"value": cell} for cell in value.values()]
        )
    if not all(
        isinstance(part, dict) and part and is_flat(part) for part in value.values()
    ):
        return None
    first = next(iter(value.values()))
    if not all(set(part) & set(first) for part in value.values()):
        return None
    if is_dated or not all(key[:1].isdigit() for key in first):
        return (
            add_index_column(list(value), list(value.values()))
            if len(value) > 1
            else None
        )
    rows: dict[str, dict[str, Any]] = {}
    for name, column in value.items():
        for key, cell in column.items():
            rows.setdefault(key, {})[name] = cell
    return add_index_column(list(rows), list(rows.values()))


def add_index_column(
    keys: list[Any], rows: list[dict[str, Any]]
) -> list[dict[str, Any]]:
    """Adds `keys` as a column. pandas writes dates as milliseconds since the Unix epoch."""
    is_timestamp = all(str(key).isdigit() and len(str(key)) in (12, 13) for key in keys)
    return [
        {"date" if is_timestamp else "key": key, **row} for key, row in zip(keys, rows)
    ]


def flatten_record(
    row: dict[str, Any], prefix: str, record: dict[str, Any], omitted: dict[str, str]
) -> None:
    for key, value in row.items():
        name = f"{prefix}.{key}" if prefix and key else key or prefix or "value"
        if not isinstance(value, (list, dict)):
            record[name] = value
        elif isinstance(value, dict):
            flatten_record(value, name, record, omitted)
        elif any(isinstance(item, (list, dict)) for item in value):
            omitted[name] = f"the list `{name}` in each record"
        elif value:
            record[name] = " | ".join([str(item) for item in value])


def estimate_number_count(table: list[tuple[dict[str, Any], dict[str, Any]]]) -> float:
    """Extrapolates the count of numeric cells from the first 20 rows."""
    count = 0
    for _, row in table[:20]:
        record: dict[str, Any] = {}
        flatten_record(row, "", record, {})
        count += len([cell for cell in record.values() if is_number(cell)])
    return count * len(table) / len(table[:20])


def is_flat(row: dict[str, Any]) -> bool:
    return not any(isinstance(cell, (list, dict)) for cell in row.values())


def is_number(cell: Any) -> bool:
    if isinstance(cell, str):
        return cell.lstrip("+-$").replace(",", "").replace(".", "", 1).isdigit()
    return isinstance(cell, (int, float)) and not isinstance(cell, bool)
