"""Jupyter and Colab notebooks."""

import json

import pytest

IMPORTS = "%matplotlib inline\n!pip list \\\n  | grep keras\nfrom tensorflow import keras"
TRAINING = "opt = keras.optimizers.Nadam(lr=0.1)  # é\nopt?"
NEW = [IMPORTS + "\nimport optcompat", "opt = optcompat.Nadam(learning_rate=0.1)  # é\nopt?"]


def notebook(cells, split=True, language="python"):
    output = {"output_type": "stream", "name": "stdout", "text": ["keras.optimizers.Nadam(lr=1)"]}
    prose = {"cell_type": "markdown", "metadata": {}, "source": ["keras.optimizers.Nadam(lr=1)"]}
    made = [
        {
            "cell_type": "code",
            "metadata": {"id": "x", "height": 1e-05},
            "outputs": [output],
            "source": text.splitlines(keepends=True) if split else text,
        }
        for text in cells
    ]
    kernel = {"kernelspec": {"language": language}}
    return {"nbformat": 4, "metadata": kernel, "cells": [prose, *made]}


def sources(result):
    return ["".join(cell["source"]) for cell in json.loads(result["a.ipynb"])["cells"][1:]]


LAYOUTS = {
    "Jupyter": lambda cells: json.dumps(notebook(cells), indent=1, ensure_ascii=False) + "\n",
    "Colab": lambda cells: json.dumps(notebook(cells), indent=2),
    "one line": lambda cells: json.dumps(notebook(cells), separators=(",", ":")),
    "source as one string": lambda cells: json.dumps(notebook(cells, split=False), indent=1),
    "Windows": lambda cells: "\ufeff" + json.dumps(notebook(cells), indent=1).replace("\n", "\r\n"),
}


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_magics_outputs_and_layout_stay_and_imports_carry_across_cells(rewrite, layout):
    result = rewrite({"a.ipynb": layout([IMPORTS, TRAINING])})
    assert result["a.ipynb"] == layout(NEW)
    assert [(finding.cell, finding.line) for finding in result.findings] == [(3, 1)]


@pytest.mark.parametrize(
    "template",
    [
        "%%time\nkeras.optimizers.SGD({}=0.1)",
        "%time keras.optimizers.SGD({}=0.1)",
        "files = !ls\nif files:\n    %cd data\n    keras.optimizers.SGD({}=0.1)",
        "keras.optimizers.SGD({}=(7.0\n% 2))",
        "pip install keras\nkeras.optimizers.SGD({}=0.1)",
        "await job\nkeras.optimizers.SGD({}=0.1)  #@param",
    ],
)
def test_code_among_magics_is_rewritten(rewrite, template):
    result = rewrite({"a.ipynb": json.dumps(notebook(["import keras", template.format("lr")]))})
    assert sources(result)[1] == template.format("learning_rate")


@pytest.mark.parametrize(
    "document",
    [
        notebook(["import keras", "%%bash\nkeras.optimizers.SGD(lr=0.1)"]),
        notebook(["import keras", "keras.optimizers.SGD(lr=0.1)"], language="R"),
        notebook([]),
    ],
)
def test_other_languages_are_left_alone(rewrite, document):
    assert not rewrite({"a.ipynb": json.dumps(document)}).findings


def test_a_script_that_a_cell_writes_is_reported(rewrite):
    cell = "%%writefile train.py\nimport keras\nkeras.optimizers.SGD(lr=0.1)"
    result = rewrite({"a.ipynb": json.dumps(notebook([cell]))})
    assert result.manual == [("OM900", 1)] and not result.changed


def test_an_import_that_a_magic_uses_stays(rewrite):
    cells = ["from keras import optimizers", "optimizers.Nadam()\n%pinfo optimizers"]
    assert (
        "from keras import optimizers"
        in sources(rewrite({"a.ipynb": json.dumps(notebook(cells))}))[0]
    )


def test_a_broken_cell_is_named_and_the_others_go_on(rewrite):
    cells = ["import keras", "model.compile(", "to do (", "keras.optimizers.SGD(lr=0.1)"]
    result = rewrite({"a.ipynb": json.dumps(notebook(cells))})
    assert [f.cell for f in result.findings if f.code == "OM900"] == [3]
    assert sources(result) == [*cells[:3], "keras.optimizers.SGD(learning_rate=0.1)"]


def test_the_era_is_read_from_an_install_cell(rewrite):
    cells = ["!pip install -q keras==2.2.4", "import keras\nkeras.optimizers.Adadelta()"]
    assert "learning_rate=1.0" in sources(rewrite({"a.ipynb": json.dumps(notebook(cells))}))[1]


@pytest.mark.parametrize(
    "content",
    ["", '{"cells": [', "[]", '{"cells": [1]}', '{"a": 1}', '{"cells": [{"cell_type": "Code"}]}'],
)
def test_a_file_that_is_no_notebook_is_named(rewrite, content):
    result = rewrite({"a.ipynb": content})
    assert result.manual == [("OM900", 1)] and result["a.ipynb"] == content
