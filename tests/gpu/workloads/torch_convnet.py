"""Training steps of a small convolutional net, through cuDNN."""

import torch
from harness import run_torch, train
from torch import nn


def block(inputs, outputs):
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, 3, padding=1),
        nn.BatchNorm2d(outputs),
        nn.ReLU(),
        nn.MaxPool2d(2),
    )


def compute():
    model = nn.Sequential(block(3, 32), block(32, 64), nn.Flatten(), nn.Linear(4096, 10)).cuda()
    images = torch.randn(16, 3, 32, 32, device="cuda")
    labels = torch.randint(10, (16,), device="cuda")
    return train(model, images, labels, torch.optim.SGD(model.parameters(), 0.01, momentum=0.9))


run_torch(compute)
