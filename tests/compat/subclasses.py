"""Optimizers of the kinds that people wrote, each on whichever base classes it is given."""

import re

import tensorflow as tf


def from_scratch(home):
    class Signum(home.Optimizer):
        """Has its own `weight_decay`, and spares variables from it by their Keras 2 names."""

        def __init__(self, learning_rate=0.02, weight_decay=0.3, name="Signum", **kwargs):
            super().__init__(name, **kwargs)
            self._set_hyper("learning_rate", kwargs.get("lr", learning_rate))
            self._set_hyper("decay", self._initial_decay)
            self._set_hyper("weight_decay", weight_decay)
            self.exclude_from_weight_decay = [r"^head/kernel:0$", "bias"]

        def _create_slots(self, var_list):
            for var in var_list:
                self.add_slot(var, "trend", tf.constant_initializer(0.1))
                self.add_slot(var, "visits", shape=[])

        def _prepare_local(self, var_device, var_dtype, apply_state):
            super()._prepare_local(var_device, var_dtype, apply_state)
            apply_state[var_device, var_dtype]["wd"] = self._get_hyper("weight_decay", var_dtype)

        def _move(self, var, trend, apply_state):
            assert isinstance(var, tf.Variable)
            place = (var.device, var.dtype.base_dtype)
            c = (apply_state or {}).get(place) or self._fallback_apply_state(*place)
            step = tf.tanh(trend) / self.get_slot(var, "visits").assign_add(1.0)
            if not any(re.search(text, var.name) for text in self.exclude_from_weight_decay):
                step += c["wd"] * var
            return var.assign_sub(c["lr_t"] * step, use_locking=self._use_locking)

        def _resource_apply_dense(self, grad, var, apply_state=None):
            return self._move(var, self.get_slot(var, "trend").assign_add(grad), apply_state)

        def _resource_apply_sparse(self, grad, var, indices, apply_state=None):
            trend = self._resource_scatter_add(self.get_slot(var, "trend"), indices, grad**2)
            return self._move(var, trend, apply_state)

        def get_config(self):
            names = ("learning_rate", "decay", "weight_decay")
            return {**super().get_config(), **{n: self._serialize_hyperparameter(n) for n in names}}

    return Signum(decay=0.1)


def on_raw_ops(home):
    class Heavy(home.Optimizer):
        """Takes no `apply_state`, and keeps a counter of its own."""

        def __init__(self, learning_rate=0.05, name="Heavy", **kwargs):
            super().__init__(name, **kwargs)
            self._set_hyper("learning_rate", learning_rate)
            self.clock = None

        def _create_slots(self, var_list):
            if self.clock is None:
                self.clock = self.add_weight("clock", shape=[], initializer="ones", trainable=False)
                self._weights.append(self.clock)
            for var in var_list:
                self.add_slot(var, "velocity")

        def _prepare(self, var_list):
            self.clock.assign(self.clock * 0.9)
            return super()._prepare(var_list)

        def _resource_apply_dense(self, grad, var):
            return tf.raw_ops.ResourceApplyMomentum(
                var=var.handle,
                accum=self.get_slot(var, "velocity").handle,
                lr=self._decayed_lr(var.dtype.base_dtype),
                grad=grad,
                momentum=self.clock,
            )

        def _resource_apply_sparse_duplicate_indices(self, grad, var, indices, **kwargs):
            return self._resource_scatter_update(var, indices, tf.gather(var, indices) * 0.9)

        def get_config(self):
            rate = self._serialize_hyperparameter("learning_rate")
            return {**super().get_config(), "learning_rate": rate}

    return Heavy()


def of_a_built_in(home):
    class Layerwise(home.Adam):
        """Gives each layer its own rate by editing `apply_state`, and is lazy on sparse rows."""

        def _resource_apply_dense(self, grad, var, apply_state=None):
            place = (var.device, var.dtype.base_dtype)
            factor = 3.0 if var.name.startswith("head/") else 1.0
            local = {**apply_state[place], "lr_t": apply_state[place]["lr_t"] * factor}
            return super()._resource_apply_dense(grad, var, apply_state={place: local})

        def _resource_apply_sparse(self, grad, var, indices, apply_state=None):
            c = apply_state[var.device, var.dtype.base_dtype]
            m = self.get_slot(var, "m")
            rows = c["beta_1_t"] * tf.gather(m, indices) + c["one_minus_beta_1_t"] * grad
            self._resource_scatter_update(m, indices, rows)
            return self._resource_scatter_add(var, indices, -c["lr"] * rows)

    return Layerwise(0.02)


def with_a_mixin(home):
    class Shrinking:
        def __init__(self, shrink=0.5, **kwargs):
            super().__init__(**kwargs)
            self._set_hyper("shrink", shrink)

        def apply_gradients(self, grads_and_vars, name=None, **kwargs):
            grads_and_vars = list(grads_and_vars)
            self._chosen = {v.ref() for _, v in grads_and_vars if "second" in v.name}
            return super().apply_gradients(grads_and_vars, name=name, **kwargs)

        def _resource_apply_dense(self, grad, var, apply_state=None):
            if var.ref() in self._chosen:
                var.assign_sub(self._get_hyper("shrink") * self._decayed_lr(var.dtype) * var)
            return super()._resource_apply_dense(grad, var, apply_state=apply_state)

    class ShrinkingRMSprop(Shrinking, home.RMSprop):
        pass

    return ShrinkingRMSprop(learning_rate=0.02, momentum=0.5)


def as_a_wrapper(home):
    class Slow(home.Optimizer):
        """Lets an inner optimizer step, and pulls the weights back at every second step."""

        def __init__(self, inner=None, name="Slow", **kwargs):
            super().__init__(name, **kwargs)
            self._inner = home.Adagrad.from_config(inner) if isinstance(inner, dict) else inner
            self._track_trackable(self._inner, "inner")

        def _create_slots(self, var_list):
            self._inner._create_slots(var_list=var_list)
            for var in var_list:
                self.add_slot(var, "slow", var)

        def _create_hypers(self):
            self._inner._create_hypers()

        def _prepare(self, var_list):
            return self._inner._prepare(var_list=var_list)

        def apply_gradients(self, grads_and_vars, name=None, **kwargs):
            self._inner._iterations = self.iterations
            return super().apply_gradients(grads_and_vars, name, **kwargs)

        def _pull_back(self, update, var):
            slow = self.get_slot(var, "slow")
            with tf.control_dependencies([update]):
                due, middle = self.iterations % 2 == 1, (slow + var) / 2
                slow.assign(tf.where(due, middle, slow))
                return tf.group(update, var.assign(tf.where(due, middle, var)))

        def _resource_apply_dense(self, grad, var):
            return self._pull_back(self._inner._resource_apply_dense(grad, var), var)

        def _resource_apply_sparse(self, grad, var, indices):
            return self._pull_back(self._inner._resource_apply_sparse(grad, var, indices), var)

        @property
        def weights(self):
            return self._weights + self._inner.weights

        @property
        def learning_rate(self):
            return self._inner._get_hyper("learning_rate")

        @learning_rate.setter
        def learning_rate(self, value):
            self._inner._set_hyper("learning_rate", value)

        lr = learning_rate

        def get_config(self):
            return {**super().get_config(), "inner": self._inner.get_config()}

    return Slow(home.Adagrad(0.1, decay=0.1))


def with_gradient_hooks(home):
    class Centring(home.SGD):
        def _transform_loss(self, loss):
            return 2 * loss

        def _transform_unaggregated_gradients(self, grads_and_vars):
            return [(tf.convert_to_tensor(g) + 0.01, v) for g, v in grads_and_vars]

        def _transform_gradients(self, grads_and_vars):
            centred = [(g - tf.reduce_mean(g), v) for g, v in grads_and_vars]
            return super()._transform_gradients(centred)

    return Centring(0.05, momentum=0.5, clipnorm=0.5)


def with_python_branches(home):
    class Skipping(home.Adamax):
        """Its `if` on a tensor needs AutoGraph."""

        def apply_gradients(self, grads_and_vars, **kwargs):
            grads, variables = zip(*grads_and_vars, strict=True)
            factor = 1.0
            if tf.linalg.global_norm(grads) > 1:
                factor = 0.1
            grads = [tf.convert_to_tensor(grad) * factor for grad in grads]
            return super().apply_gradients(zip(grads, variables, strict=True), **kwargs)

    return Skipping(0.05)


KINDS = [from_scratch, on_raw_ops, of_a_built_in, with_a_mixin, as_a_wrapper, with_gradient_hooks]
