import openpyxl

from crawlers.storage.export import xlsx


def test_rows_past_the_limit_continue_in_additional_sheets(tmp_path, monkeypatch):
    monkeypatch.setattr(xlsx, "MAX_ROWS", 3)
    with xlsx.open_workbook(tmp_path / "a.xlsx") as workbook:
        assert workbook.add_table("Links", ["index"], ([index] for index in range(7))) == 7
    sheets = openpyxl.load_workbook(tmp_path / "a.xlsx")
    assert sheets.sheetnames == ["Links", "Links (2)", "Links (3)"]
    assert [index for sheet in sheets for (index,) in [*sheet.values][1:]] == [*range(7)]
