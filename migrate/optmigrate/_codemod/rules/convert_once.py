import ast

from optmigrate._codemod.optimizers import loaded_models
from optmigrate._codemod.optimizers.held_files import (
    convert_command,
    converted,
    new_name,
    old_files,
    stays_stock,
)
from optmigrate._codemod.optimizers.loaded_models import Files, file_name, files_named, stem
from optmigrate._codemod.rule import Context, RewriteRule
from optmigrate._codemod.source.syntax import argument


def check(ctx: Context) -> None:
    if not ctx.evidence.find(Files.LOADED):
        return
    for text, nodes in () if ctx.on_keras3 else ctx.module.strings.items():
        if old_files(ctx, text) and text != new_name(text):
            for node in ctx.each(nodes):
                ctx.editor.replace(node, ctx.editor.quoted(new_name(text).replace("\\", "/"), node))
                ctx.report("edit", node, f"`{file_name(text)}` becomes `{stem(text)}.keras`")
    for call in ctx.each(loaded_models.loads(ctx.values)):
        for name in loaded_models.literal_names(ctx.values, argument(call, 0, "filepath")):
            if not ctx.on_keras3 or str(name.value).endswith(".keras"):
                _see_to_files(ctx, call, str(name.value))


def _see_to_files(ctx: Context, call: ast.Call, literal: str) -> None:
    old = old_files(ctx, literal)
    if commands := [convert_command(ctx, file) for file in old if not converted(file).exists()]:
        message = f"convert `{old[0].path.name}` once, and stock `load_model` will read it"
        ctx.report("manual", call, message, *commands)
    new = files_named(ctx.values, new_name(literal)) if stays_stock(ctx, call) else []
    ours = [name for file in new for name in file.class_names if name.startswith("optcompat>")]
    if old and ctx.switches.proof and ctx.switches.proof.held_files == "ours":
        ours.append("optcompat>")
    if ours and not ctx.names.imports("optcompat"):
        ctx.imports.spell("optcompat.Optimizer", call)
        ctx.report("edit", call, f"`optcompat` is imported, since the file holds `{min(ours)}`")


RULE = RewriteRule(
    "OM506",
    "Old model files that the project holds",
    """Where `load_model` reads a file that lies in the project, that file is converted once, and
    the code keeps Keras's own `load_model`. The name becomes `.keras` wherever the project saves or
    loads it, and the report gives the `optmigrate convert` command. If the converted file holds a
    class of `optcompat`, the next run adds the import. OM501 applies instead if the model has
    Lambda layers or custom objects, or if the name is used for anything else.""",
    before="""
    from tensorflow import keras

    keras.models.load_model("old.h5").predict(x)
    """,
    after="""
    from tensorflow import keras

    keras.models.load_model("old.keras").predict(x)
    """,
    check=check,
    after_porting=True,
    collect=loaded_models.collect,
)
