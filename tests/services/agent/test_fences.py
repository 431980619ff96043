import pytest

from hearth.services.agent.context.fences import blocks_of, fenced

LABELLED = "# Tool\n\n```sh\npip install tool\n```\n\n## Usage\n\n```sh\ntool\n```\n\nMIT\n"
BARE = "# Tool\n\nRun:\n```\ntool\n```\n\nMIT\n"
ENDS_IN_CODE = "# Tool\n\n- Run:\n\n    ```sh\n    tool\n    ```\n\n```\ndone\n```\n"


def codes(text):
    return [block.code for block in blocks_of(text)]


@pytest.mark.parametrize("page", [LABELLED, BARE, ENDS_IN_CODE, "# Tool\n"])
@pytest.mark.parametrize(
    "after", ["\n\nAnd:\n\n```python\nx = 1\n```\n", "\nThen run:\n```\nx = 1\n```", "\n\n```\nx = 1\n```\nDone."]
)
def test_a_markdown_block_is_read_whole_and_the_next_block_is_its_own(page, after):
    assert codes(f"README.md\n```markdown\n{page}```") == [page]
    assert codes(f"```md\n{page}```{after}") == [page, "x = 1\n"]


def test_a_block_without_a_label_may_hold_labelled_ones():
    assert codes(f"```\n{LABELLED}```\nDone.") == [LABELLED]


def test_a_docstrings_fences_do_not_end_its_code():
    code = 'def f():\n    """Use it so:\n\n    ```\n    f()\n    ```\n    """\n'
    assert codes(f"```python\n{code}```\nDone.") == [code]


def test_an_indented_fence_ends_code_that_nothing_else_ends():
    assert codes("```python\nx = 1\n    ```\nAnd:\n```sh\nls\n```") == ["x = 1\n", "ls\n"]


def test_a_block_that_is_cut_off_runs_to_the_end():
    assert codes(f"```markdown\n{LABELLED}") == [LABELLED]
    assert codes("Here:\n```python\nx = ") == ["x = "]


def test_a_block_knows_its_place_and_loses_a_lists_indentation():
    text = "1. Run:\n   ```sh\n   ls\n   ```\n2. Done."
    (block,) = blocks_of(text)
    assert (block.language, block.code, text[: block.start], text[block.end :]) == (
        "sh",
        "ls\n",
        "1. Run:\n",
        "\n2. Done.",
    )


@pytest.mark.parametrize("page", [LABELLED, BARE, ENDS_IN_CODE])
def test_what_hearth_fences_is_read_back(page):
    assert codes(fenced("README.md", page)) == [page]
