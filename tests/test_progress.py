from symfloq.progress import show_progress


def test_label_with_markup_syntax_is_printed_literally(capsys):
    with show_progress("J[/b]", 2, enabled=True) as advance:
        advance(2, "g[red] at [/b]")
    assert "g[red] at [/b]" in capsys.readouterr().err
