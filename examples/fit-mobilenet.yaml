# For `bench fit`: MobileNetV2 on Fashion-MNIST, as a TFLite file. It needs the tflite extra.
# The data (by Xiao, Rasul and Vollgraf) and timm's ImageNet weights are downloaded on first use.
model:
  source: timm:mobilenetv2_100.ra_in1k
  classes: 10
  train: {epochs: 2, learning_rate: 0.002, batch_size: 128}
data:
  train: fashion-mnist
  test: fashion-mnist
  preprocess: {size: 32}
formats: [tflite]
