"""`K.function` runs its `fetches` and reads its `feed_dict`, and `K.eval` computes afresh."""

from keras import backend as K

total, fed, extra = K.variable(0.0), K.placeholder(()), K.placeholder(())
feeds = {extra: 3.0}
step = K.function([fed], [fed + extra], fetches=[K.update_add(total, extra)], feed_dict=feeds)
doubled, noise = total * 2, K.random_normal((4,), seed=1)
first = step([1.0])
feeds[extra] = 4.0
result = first, step([1.0]), K.eval(doubled), (K.eval(noise) == K.eval(noise)).any()
