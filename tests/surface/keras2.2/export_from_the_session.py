import keras
import problem
import tensorflow as tf
from keras import backend as K

model = problem.dense(keras)
tf.saved_model.simple_save(K.get_session(), "served", {"row": model.input}, {"score": model.output})

with tf.Session(graph=tf.Graph()) as session:
    signature = tf.saved_model.loader.load(session, ["serve"], "served").signature_def
    sides = signature["serving_default"]
    result = session.run(sides.outputs["score"].name, {sides.inputs["row"].name: problem.X})
