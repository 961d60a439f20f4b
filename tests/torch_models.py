"""Dense PyTorch models, written as practitioners write them. Each comes with a maker of example inputs."""

import math

import torch
import torch.nn.functional as F
from torch import nn
from torch.distributions import Categorical, Normal


def mlp(*sizes, activation=nn.ReLU):
    layers = []
    for before, size in zip(sizes, sizes[1:], strict=False):  # noqa: RUF007
        layers += [nn.Linear(before, size), activation()]
    return nn.Sequential(*layers[:-1])


class Model(nn.Module):
    """Named parts, and a function of the model and its inputs."""

    def __init__(self, function, **parts):
        super().__init__()
        self.function = function
        for name, part in parts.items():
            if type(part) is torch.Tensor:
                self.register_buffer(name, part)
            else:
                setattr(self, name, part)

    def forward(self, *inputs):
        return self.function(self, *inputs)


def residual(*layers):
    return Model(lambda m, x: x + m.body(x), body=nn.Sequential(*layers))


def around(function, width=6):
    """A function between two layers."""
    return nn.Sequential(nn.Linear(4, width), Model(lambda m, x: function(x)), nn.Linear(width, 2))


def spelled_layer_norm(x):
    mean = x.mean(-1, keepdim=True)
    variance = ((x - mean) ** 2).mean(-1, keepdim=True)
    return (x - mean) / torch.sqrt(variance + 1e-5)


def dense_net(m, x):
    for layer in m.layers:
        x = torch.cat([x, F.relu(layer(x))], dim=1)
    return m.head(x)


def tabular(m, codes, numbers):
    parts = [table(codes[:, i]) for i, table in enumerate(m.tables)]
    return m.body(torch.cat([*parts, m.norm(numbers)], 1))


def duelling(m, x):
    h = F.relu(m.trunk(x))
    advantage = m.advantage(h)
    return m.value(h) + advantage - advantage.mean(dim=1, keepdim=True)


def gaussian_policy(m, x):
    mean = m.actor(x)
    distribution = Normal(mean, torch.ones_like(mean) * m.log_std.exp(), validate_args=False)
    return distribution.mean, m.critic(x), distribution.log_prob(distribution.mean).sum(dim=1)


def assigned(m, x):
    h, y = m.body(x), torch.zeros(x.shape[0], 3)
    y[:, 0] = h[:, 0].exp()
    y[:, 2] = h[:, 1]
    return y


def floats(*shape):
    return lambda rows: (torch.randn(rows, *shape) * 2,)


def positive(rows):
    return (torch.randn(rows, 4).exp(),)


def codes_and_floats(rows):
    return torch.randint(0, 3, (rows, 2)), torch.randn(rows, 2)


FOUR = floats(4)
MODELS = {
    "classifier": lambda: (nn.Sequential(nn.Flatten(), mlp(6, 8, 3), nn.LogSoftmax(1)), floats(2, 3)),
    "batch norm and dropout": lambda: (
        nn.Sequential(nn.BatchNorm1d(4), nn.Linear(4, 8), nn.BatchNorm1d(8), nn.PReLU(8), nn.Dropout(), mlp(8, 1)),
        FOUR,
    ),
    "residual": lambda: (nn.Sequential(nn.Linear(4, 8), residual(mlp(8, 8, 8)), nn.ReLU(), mlp(8, 2)), FOUR),
    "pre-norm blocks": lambda: (
        nn.Sequential(
            nn.Linear(4, 8),
            *(residual(nn.LayerNorm(8), mlp(8, 16, 8, activation=nn.GELU)) for _ in range(2)),
            nn.LayerNorm(8),
            nn.Linear(8, 2),
        ),
        FOUR,
    ),
    "post-norm block": lambda: (
        nn.Sequential(nn.Linear(4, 8), residual(mlp(8, 8, 8, activation=nn.SiLU)), nn.LayerNorm(8), mlp(8, 2)),
        FOUR,
    ),
    "wide and deep": lambda: (
        Model(lambda m, x: torch.sigmoid(m.wide(x) + m.deep(x)).squeeze(-1), wide=mlp(4, 1), deep=mlp(4, 8, 1)),
        FOUR,
    ),
    "dense net": lambda: (
        Model(dense_net, layers=nn.ModuleList([nn.Linear(4, 3), nn.Linear(7, 3)]), head=nn.Linear(10, 2)),
        FOUR,
    ),
    "ensemble": lambda: (
        Model(
            lambda m, x: torch.stack([member(x).softmax(-1) for member in m.members]).mean(0),
            members=nn.ModuleList(mlp(4, 5, 3) for _ in range(3)),
        ),
        FOUR,
    ),
    "batched ensemble": lambda: (
        Model(
            lambda m, x: torch.bmm(torch.relu(x.unsqueeze(0).expand(3, -1, -1) @ m.a + m.b), m.c).mean(0),
            a=torch.randn(3, 4, 5),
            b=torch.randn(3, 1, 5),
            c=torch.randn(3, 5, 2),
        ),
        FOUR,
    ),
    "mean and variance": lambda: (
        Model(
            lambda m, x: (m.mean(h := F.elu(m.trunk(x))), F.softplus(m.variance(h)) + 1e-6),
            trunk=mlp(4, 8),
            mean=mlp(8, 1),
            variance=mlp(8, 1),
        ),
        FOUR,
    ),
    "duelling": lambda: (Model(duelling, trunk=mlp(4, 8), value=mlp(8, 4, 1), advantage=mlp(8, 4, 3)), FOUR),
    "critic": lambda: (
        Model(lambda m, state, action: m.q(torch.cat([state, action], -1)), q=mlp(6, 8, 1, activation=nn.Mish)),
        lambda rows: (torch.randn(rows, 4), torch.randn(rows, 2)),
    ),
    "two towers": lambda: (
        Model(
            lambda m, x: m.head(torch.cat([m.left(x[:, :1]), m.right(x[:, 1:])], 1).tanh()),
            left=mlp(1, 4, 2),
            right=mlp(3, 4, 2, activation=nn.Hardswish),
            head=mlp(4, 1),
        ),
        FOUR,
    ),
    "embeddings": lambda: (
        Model(
            tabular,
            tables=nn.ModuleList([nn.Embedding(3, 2), nn.Embedding(5, 3)]),
            norm=nn.BatchNorm1d(2),
            body=mlp(7, 8, 2),
        ),
        codes_and_floats,
    ),
    "one table for all codes": lambda: (
        Model(
            lambda m, codes, x: m.body(torch.cat([m.table(codes + m.starts).flatten(1), x], 1)),
            table=nn.Embedding(6, 2),
            starts=torch.tensor([0, 3]),
            body=mlp(6, 8, 1),
        ),
        codes_and_floats,
    ),
    "codes among floats": lambda: (
        Model(
            lambda m, x: m.body(
                torch.cat([m.table(x[:, 0].long()), F.one_hot(x[:, 1].long(), 3).float(), x[:, 2:]], 1)
            ),
            table=nn.Embedding(3, 2),
            body=mlp(7, 8, 1),
        ),
        lambda rows: (torch.cat(codes_and_floats(rows), 1),),
    ),
    "log surrogate": lambda: (
        Model(
            lambda m, x: torch.exp(m.body((torch.log(x) - m.mean) / m.std) * 1.7 + 0.3),
            body=mlp(4, 8, 1, activation=nn.Tanh),
            mean=torch.randn(4),
            std=torch.rand(4) + 0.5,
        ),
        positive,
    ),
    "decades": lambda: (Model(lambda m, x: 10 ** m.body(torch.log10(x)), body=mlp(4, 8, 2)), positive),
    "log1p and sqrt": lambda: (
        Model(lambda m, x: torch.expm1(m.body(torch.cat([x[:, :2].log1p(), x[:, 2:].sqrt()], 1))), body=mlp(4, 8, 1)),
        positive,
    ),
    "fourier features": lambda: (
        Model(
            lambda m, x: m.body(torch.cat([torch.sin(z := 2 * math.pi * x @ m.b), torch.cos(z)], -1)),
            b=torch.randn(4, 3) / 5,
            body=mlp(6, 8, 1),
        ),
        FOUR,
    ),
    "unit embedding": lambda: (Model(lambda m, x: F.normalize(m.body(x), dim=-1), body=mlp(4, 8, 3)), FOUR),
    "rms norm": lambda: (nn.Sequential(nn.Linear(4, 8), nn.RMSNorm(8), nn.GELU("tanh"), nn.Linear(8, 2)), FOUR),
    "group norm": lambda: (nn.Sequential(nn.Linear(4, 8), nn.GroupNorm(2, 8), nn.ReLU6(), nn.Linear(8, 2)), FOUR),
    "spelled layer norm": lambda: (around(spelled_layer_norm), FOUR),
    "layer norm by var": lambda: (
        around(lambda x: (x - x.mean(-1, keepdim=True)) * torch.rsqrt(x.var(-1, keepdim=True) + 1e-6)),
        FOUR,
    ),
    "spelled rms norm": lambda: (around(lambda x: x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6)), FOUR),
    "spelled gelu": lambda: (
        around(lambda x: 0.5 * x * (1 + torch.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * torch.pow(x, 3))))),
        FOUR,
    ),
    "spelled mish and hard swish": lambda: (
        around(lambda x: (u := x * torch.tanh(F.softplus(x))) * F.relu6(u + 3) / 6),
        FOUR,
    ),
    "weight norm": lambda: (
        nn.Sequential(nn.utils.parametrizations.weight_norm(nn.Linear(4, 8)), nn.SELU(), nn.Linear(8, 2)),
        FOUR,
    ),
    "ordered quantiles": lambda: (Model(lambda m, x: F.softplus(m.body(x)).cumsum(1), body=mlp(4, 8, 3)), FOUR),
    "padded shortcut": lambda: (Model(lambda m, x: F.pad(x, (0, 2)) + m.body(x), body=mlp(4, 8, 6)), FOUR),
    "assigned columns": lambda: (Model(assigned, body=mlp(4, 8, 2)), FOUR),
    "deep set": lambda: (
        Model(lambda m, x: m.head(m.item(x).relu().sum(1)), item=mlp(2, 4), head=mlp(4, 1)),
        floats(3, 2),
    ),
    "actor and critic": lambda: (
        Model(
            gaussian_policy,
            actor=mlp(4, 8, 2, activation=nn.Tanh),
            critic=mlp(4, 8, 1, activation=nn.Tanh),
            log_std=torch.zeros(2),
        ),
        FOUR,
    ),
    "action probabilities": lambda: (
        Model(lambda m, x: Categorical(logits=m.actor(x), validate_args=False).probs, actor=mlp(4, 8, 3)),
        FOUR,
    ),
}


def make(name):
    """A model whose norms have gains and statistics of their own, as after training."""
    torch.manual_seed(0)
    model, inputs = MODELS[name]()
    with torch.no_grad():
        for part in model.modules():
            if "Norm" in type(part).__name__:
                for tensor in (*part.parameters(), *part.buffers()):
                    if tensor.is_floating_point():
                        tensor += torch.rand_like(tensor) / 2
    return model.eval(), inputs
