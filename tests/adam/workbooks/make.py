"""Writes the workbook fixtures beside this file. Requires openpyxl and LibreOffice's `soffice`.

LibreOffice saves the .xlsx, .xls and .ods files. It cannot save .xlsb, so that file is built here.
"""

import struct
import subprocess
import tempfile
import zipfile
from dataclasses import dataclass
from pathlib import Path

import openpyxl

OUTPUT_DIRECTORY = Path(__file__).parent
RELATIONSHIPS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"


@dataclass
class Column:
    title: str
    format_code: str
    values: list[float]


@dataclass
class Sheet:
    name: str
    state: str
    columns: list[Column]


SHEETS = [
    Sheet("Old", "hidden", [Column("old", "0%", [0.01, 0.02, 0.03, 0.04, 0.05, 0.06])]),
    Sheet(
        "Rates",
        "visible",
        [
            Column("builtin", "0.00%", [0.065, 0.07, 0.07]),
            Column("whole", "0%", [1, 2, 2]),
            Column("plain", "0.000", [1.125, 2.375, 2.375]),
            Column("custom", '0.0%;[Red]\\(0.0%\\);"–"', [-0.0125, 0, 0.123456789]),
            Column("quoted", '0.00"%"', [6.5, 7, 7]),
            Column("escaped", "0.00\\%", [6.5, 7, 7]),
            Column("conditional", "[<1]0.0%;0", [0.3, 250, 250]),
            Column("formula", "0.00%", [0.065 + 0.07, 0.07 + 0.07, 0.07 + 0.07]),
        ],
    ),
    Sheet("Macro", "veryHidden", [Column("macro", "0", [1, 2, 3, 4, 5, 6, 7])]),
]


def write_with_libreoffice() -> None:
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for sheet in SHEETS:
        worksheet = workbook.create_sheet(sheet.name)
        worksheet.sheet_state = sheet.state
        # The table starts at B3, so that the offsets are tested.
        for index, column in enumerate(sheet.columns, 2):
            worksheet.cell(3, index, column.title)
            for row, value in enumerate(column.values, 4):
                content = f"=B{row}+0.07" if column.title == "formula" else value
                worksheet.cell(row, index, content).number_format = column.format_code
    workbook.active = 1
    with tempfile.TemporaryDirectory() as directory:
        source = Path(directory, "formats.xlsx")
        workbook.save(source)
        for extension in ["xlsx", "xls", "ods"]:
            options = [
                "--headless",
                "--convert-to",
                extension,
                "--outdir",
                OUTPUT_DIRECTORY,
            ]
            subprocess.run(["soffice", *options, source], check=True)


def encode_varint(value: int) -> bytes:
    return (
        bytes([value])
        if value < 128
        else bytes([value & 127 | 128]) + encode_varint(value >> 7)
    )


def encode_record(record_type: int, data: bytes = b"") -> bytes:
    return encode_varint(record_type) + encode_varint(len(data)) + data


def encode_string(text: str) -> bytes:
    return struct.pack("<I", len(text)) + text.encode("utf-16-le")


def encode_list(begin_type: int, records: list[bytes]) -> bytes:
    begin = encode_record(begin_type, struct.pack("<I", len(records)))
    return begin + b"".join(records) + encode_record(begin_type + 1)


def encode_styles(format_codes: list[str]) -> bytes:
    builtin_ids = {"General": 0, "0%": 9, "0.00%": 10}
    ids = {
        code: builtin_ids.get(code, 164 + index)
        for index, code in enumerate(format_codes)
    }
    formats = [
        encode_record(0x2C, struct.pack("<H", ids[code]) + encode_string(code))
        for code in format_codes
        if code not in builtin_ids
    ]
    named_style = encode_record(0x2F, struct.pack("<HH12x", 0xFFFF, 0))
    cell_styles = [
        encode_record(0x2F, struct.pack("<HH10xH", 0, ids[code], 1))
        for code in format_codes
    ]
    lists = encode_list(0x267, formats) + encode_list(0x272, [named_style])
    return (
        encode_record(0x116)
        + lists
        + encode_list(0x269, cell_styles)
        + encode_record(0x117)
    )


def encode_number(index: int, style: int, column: Column, value: float) -> bytes:
    if column.title == "formula":
        tokens = struct.pack("<Bd", 0x1F, value)
        fields = struct.pack("<IIdHI", index, style, value, 0, len(tokens))
        return encode_record(0x09, fields + tokens + bytes(4))
    if column.title == "whole":
        return encode_record(
            0x02, struct.pack("<III", index, style, int(value) << 2 | 2)
        )
    if column.title == "custom":
        return encode_record(0x10, struct.pack("<Id", style, value))
    return encode_record(0x05, struct.pack("<IId", index, style, value))


def encode_sheet(sheet: Sheet, format_codes: list[str]) -> bytes:
    row_count = len(sheet.columns[0].values)
    dimensions = struct.pack("<4I", 2, 2 + row_count, 1, len(sheet.columns))
    data = encode_record(0x81) + encode_record(0x94, dimensions) + encode_record(0x91)
    for row in range(row_count + 1):
        data += encode_record(0x00, struct.pack("<IIH7x", 2 + row, 0, 300))
        for index, column in enumerate(sheet.columns, 1):
            if row == 0:
                data += encode_record(
                    0x06, struct.pack("<II", index, 0) + encode_string(column.title)
                )
            else:
                style = format_codes.index(column.format_code)
                data += encode_number(index, style, column, column.values[row - 1])
    return data + encode_record(0x92) + encode_record(0x82)


def format_relationships(targets: list[tuple[str, str]]) -> str:
    elements = "".join(
        f'<Relationship Id="rId{index}" Type="{RELATIONSHIPS}/{kind}" Target="{target}"/>'
        for index, (kind, target) in enumerate(targets)
    )
    namespace = "http://schemas.openxmlformats.org/package/2006/relationships"
    return f'<Relationships xmlns="{namespace}">{elements}</Relationships>'


def write_xlsb() -> None:
    format_codes = [
        "General",
        *sorted({column.format_code for sheet in SHEETS for column in sheet.columns}),
    ]
    targets = [("worksheet", f"worksheets/{sheet.name}.bin") for sheet in SHEETS]
    workbook = encode_record(0x83) + encode_record(0x8F)
    with zipfile.ZipFile(
        OUTPUT_DIRECTORY / "formats.xlsb", "w", zipfile.ZIP_DEFLATED
    ) as package:
        for index, sheet in enumerate(SHEETS):
            state = ["visible", "hidden", "veryHidden"].index(sheet.state)
            names = encode_string(f"rId{index}") + encode_string(sheet.name)
            workbook += encode_record(
                0x9C, struct.pack("<II", state, index + 1) + names
            )
            package.writestr(
                f"xl/worksheets/{sheet.name}.bin", encode_sheet(sheet, format_codes)
            )
        package.writestr(
            "xl/workbook.bin", workbook + encode_record(0x90) + encode_record(0x84)
        )
        package.writestr("xl/styles.bin", encode_styles(format_codes))
        package.writestr(
            "xl/_rels/workbook.bin.rels",
            format_relationships([*targets, ("styles", "styles.bin")]),
        )
        package.writestr(
            "_rels/.rels", format_relationships([("officeDocument", "xl/workbook.bin")])
        )
        package.writestr(
            "[Content_Types].xml",
            '<Types xmlns="http://schemas.openxmlformats.org/package/2006/content-types">'
            '<Default Extension="bin" '
            'ContentType="application/vnd.ms-excel.sheet.binary.macroEnabled.main"/></Types>',
        )


if __name__ == "__main__":
    write_with_libreoffice()
    write_xlsb()
