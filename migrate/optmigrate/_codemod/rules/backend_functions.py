import ast
from collections.abc import Iterator

from optcatalog.eras import TF210
from optmigrate._codemod.api.arguments import plain_form
from optmigrate._codemod.api.ports import port
from optmigrate._codemod.api.renaming import port_names
from optmigrate._codemod.resolve.values import Values
from optmigrate._codemod.rule import Context, RewriteRule


def ports(values: Values) -> Iterator[ast.AST]:
    for node, path in values.names.chains:
        if (found := port(path, TF210)).row and plain_form(values, node, found, TF210):
            yield from (node, values.module.parents[node])


def check(ctx: Context) -> None:
    port_names(ctx, of_backend=True)


RULE = RewriteRule(
    "OM402",
    "Backend functions",
    """`keras.backend` has lost nearly all its functions. One that `keras.ops` has with the same
    arguments and results is taken from there. The others come from `tensorflow.keras.backend`,
    which keeps them, or from optcompat.""",
    before="""
    from keras import backend as K

    loss = K.mean(K.square(K.batch_dot(a, b)), axis=-1)
    """,
    after="""
    from tensorflow.keras import backend as K
    from keras import ops

    loss = ops.mean(ops.square(K.batch_dot(a, b)), axis=-1)
    """,
    check=check,
    ports=ports,
    after_porting=True,
)
