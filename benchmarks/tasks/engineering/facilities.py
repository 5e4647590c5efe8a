"""Plants, buildings and depots, with several units or a sharp nonlinearity."""

import math

import numpy as np
from gymnasium.spaces import Dict, Discrete, MultiBinary, MultiDiscrete

from ..plants import clip
from ..task import Task, limited
from .common import Sim, box, threshold
from .drawn import Tabular, optimum


class Reactor(Sim):
    """Hold an exothermic stirred tank at open-loop unstable set points. It trips at 400 K."""

    NOISE = np.array([0.002, 0.1, 0, 0.1, 0])

    def __init__(self):
        # mol/L, reactor K, jacket K, feed K, asked mol/L
        self.observation_space = box([0, 290, 270, 340, 0.4], [1, 420, 330, 360, 0.8])
        self.action_space = box([270], [330])  # jacket set point, K

    @staticmethod
    def rate(kelvin):
        return 7.2e10 * math.exp(-8750 / kelvin)

    def start(self, rng):
        return rng.uniform([0.75, 320, 298, 347, 0.45], [0.9, 330, 302, 353, 0.75])

    def advance(self, action, rng):
        c, t, jacket, feed, asked = self.state
        dt = 0.0125
        for _ in range(8):
            made = self.rate(min(t, 420)) * c
            jacket += dt * 15 * (clip(action[0], 270, 330) - jacket)
            c += dt * (1 - c - made)
            t += dt * (feed - t + 209.2 * made + 2.092 * (jacket - t))
            if t > 400:
                return [c, t, jacket, feed, asked], -20, True
        reward = 1 - min(abs(c - asked) / 0.25, 1)
        feed = clip(feed + 0.03 * (350 - feed) + rng.normal(0, 0.5), 342, 358)
        if rng.random() < 0.02:
            asked = rng.uniform(0.45, 0.75)
        return [c, t, jacket, feed, asked], reward, False


def reactor_rule(o, kc=130.0, kt=4.43, kj=0.745, most=9.76, hottest=357.0, rich=25.0):
    c, t, jacket, feed, asked = o.tolist()
    aim = 8750 / math.log(7.2e10 * asked / (1 - asked)) + clip(kc * (c - asked), -2 * most, most)
    aim = min(aim, hottest - rich * (c - 0.5))
    need = t + (kt * (aim - t) - (feed - t) - 209.2 * Reactor.rate(t) * c) / 2.092
    return np.float32([clip(need + kj * (need - jacket), 270, 330)])


class Neutraliser(Sim):
    """Dose caustic into acid, carbonate-buffered waste water to discharge at pH 7."""

    NOISE = np.array([0.02, 0, 0, 0.03])
    PH = np.linspace(1, 13, 1201)
    H = 10**-PH
    EXCESS = 2 * (4.5e-7 * H + 4.2e-17) / (H * H + 4.5e-7 * H + 2.1e-17) + 1e3 * (1e-14 / H - H)
    """The titration curve: mmol/L of base beyond the strong acid, at each pH."""

    def __init__(self):
        # pH, caustic L/h, waste m3/h, acid mmol/L
        self.observation_space = box([1, 0, 4, 2], [13, 80, 12, 10])
        self.action_space = box([0], [80])  # L/h of 2 mol/L caustic

    def start(self, rng):
        return rng.uniform([4, 20, 5, 3], [9.5, 40, 11, 9])

    def advance(self, action, rng):
        ph, dose, flow, acid = self.state
        dose += 0.6 * (clip(action[0], 0, 80) - dose)
        excess = np.interp(ph, self.PH, self.EXCESS)
        excess += flow / 50 * (2 * dose / flow - acid - excess)
        ph = float(np.interp(excess, self.EXCESS, self.PH))
        reward = -abs(ph - 7) - 1.0 * (not 6 < ph < 9)
        acid = clip(acid + rng.normal(0, 0.12), 3, 9)
        if rng.random() < 0.04:
            flow = rng.uniform(5, 11)
        return [ph, dose, flow, acid], reward, False


def ph_rule(o, k=0.538, lead=0.649):
    ph, dose, flow, acid = o.tolist()
    aim, now = np.interp([7, ph], Neutraliser.PH, Neutraliser.EXCESS)
    need = flow / 2 * (acid + aim) + 25 * k * (aim - now)
    return np.float32([clip(need + lead * (need - dose), 0, 80)])


class Offices(Sim):
    """Heat four offices in a row to 20-23 C from 8 to 18 h, by half hours. Power is dear by day."""

    NOISE = np.array([0.05] * 9 + [0, 0])
    LOSS = np.array([0.1, 0.06, 0.06, 0.12])  # kW/K
    SUN = np.array([1.0, 0.6, 0.2, 0.0])
    DOORS = 0.08 * np.array([[-1, 1, 0, 0], [1, -2, 1, 0], [0, 1, -2, 1], [0, 0, 1, -1]])

    def __init__(self):
        # four airs, four walls and outdoors in C; the hour's sine and cosine
        self.observation_space = box([0] * 8 + [-15, -1, -1], [40] * 8 + [20, 1, 1])
        self.action_space = box([0] * 4, [4] * 4)  # kW

    @staticmethod
    def hour(o):
        return round(math.atan2(o[9], o[10]) * 48 / math.tau) % 48 / 2

    @classmethod
    def drift(cls, air, wall, out, hour):
        gains = cls.SUN * max(math.sin((hour - 6) * math.pi / 12), 0) + 0.3 * (8 <= hour < 18)
        return cls.LOSS * (out - air) + 0.3 * (wall - air) + cls.DOORS @ air + gains

    def start(self, rng):
        angle, warm = rng.integers(48) * math.tau / 48, rng.uniform(17, 21)
        return *rng.normal(warm, 0.7, 8), rng.uniform(-3, 9), math.sin(angle), math.cos(angle)

    def advance(self, action, rng):
        s, hour, heat = np.array(self.state), self.hour(self.state), np.clip(action, 0, 4)
        air = s[:4] + 0.8 * (self.drift(s[:4], s[4:8], s[8], hour) + heat) + rng.normal(0, 0.08, 4)
        wall = s[4:8] + 0.05 * (s[:4] - s[4:8])
        out = (
            s[8] + 0.05 * (3 + 5 * math.sin((hour - 6) * math.pi / 12) - s[8]) + rng.normal(0, 0.3)
        )
        cost = (0.15 if 7 <= hour < 21 else 0.08) * heat.sum()
        hour += 0.5
        if 8 <= hour < 18:
            cost += np.maximum(abs(air - 21.5) - 1.5, 0).sum()
        angle = hour * math.tau / 24
        return [*air, *wall, out, math.sin(angle), math.cos(angle)], -cost, False


def offices_rule(o, margin=0.154, boost=9.98, ramp=3.46, cold=1.07):
    hour = Offices.hour(o)
    if hour >= 17.5:
        return np.zeros(4, np.float32)
    aim = 20 + margin
    if hour < 7:
        aim = aim + boost - ramp * (6.5 - hour) + cold * (20 - o[4:8])
    heat = (aim - o[:4]) / 0.8 - Offices.drift(o[:4], o[4:8], o[8], hour)
    return np.clip(heat, 0, 4).astype(np.float32)


class Admission(Tabular):
    """Accept or refuse jobs that take 1, 2 or 3 of ten GPUs, and pay and stay differently."""

    SIZES = (11, 6, 4, 3)  # running jobs of each kind, and the kind that asks
    ACTIONS = range(2)
    PAY = (1.0, 6.0, 12.0)
    LEAVE = (0.06, 0.12, 0.15)

    def __init__(self):
        self.observation_space = MultiDiscrete(self.SIZES)
        self.action_space = Discrete(2)

    @staticmethod
    def allowed(s):
        return np.array([True, s[0] + 2 * s[1] + 3 * s[2] + s[3] + 1 <= 10])

    def action_masks(self):
        return self.allowed(self.state)

    def start(self):
        return self.np_random.integers([4, 3, 2, 3])

    @classmethod
    def odds(cls, s, a):
        leaving = [
            [math.comb(n, k) * p**k * (1 - p) ** (n - k) for k in range(n + 1)]
            for n, p in zip(s, cls.LEAVE, strict=False)
        ]
        return [*leaving, (0.5, 0.3, 0.2)]

    @classmethod
    def move(cls, s, a, *draws):
        jobs = [n - gone for n, gone in zip(s[:3], draws, strict=False)]
        taken = int(a and s[0] + 2 * s[1] + 3 * s[2] + s[3] + 1 <= 10)
        jobs[s[3]] += taken
        return (*jobs, draws[3]), taken * cls.PAY[s[3]], False


class ChargingBays(Sim):
    """Switch four car chargers to meet deadlines. More than two at once pay a demand charge."""

    def __init__(self):
        parts = {"need": box([0] * 4, [30] * 4), "steps_left": box([0] * 4, [16] * 4)}
        self.observation_space = Dict({**parts, "price": box([0.05], [0.5])})
        self.action_space = MultiBinary(4)

    def observe(self):
        s = np.float32(self.state)
        return {"need": s[:4], "steps_left": s[4:8], "price": s[8:]}

    def start(self, rng):
        return [0] * 8 + [rng.uniform(0.1, 0.4)]

    def advance(self, action, rng):
        s, cost, on = list(self.state), 0.0, 0
        for i, (come, stay, share) in enumerate(rng.random((4, 3)).tolist()):
            if s[4 + i]:
                energy = min(s[i], 3.5) * int(action[i])  # kWh in half an hour
                s[i], s[4 + i], on = s[i] - energy, s[4 + i] - 1, on + (energy > 0)
                cost += s[8] * energy
                if not s[4 + i]:
                    cost, s[i] = cost + 1.0 * s[i], 0.0
            elif come < 0.3:
                s[4 + i] = 4 + int(13 * stay)
                s[i] = min(3.5 * s[4 + i] * (0.3 + 0.55 * share), 30)
        s[8] = clip(s[8] + 0.15 * (0.25 - s[8]) + rng.normal(0, 0.05), 0.05, 0.5)
        return s, -cost - 1.0 * max(on - 2, 0), False


def charging_rule(o, base=0.186, urge=0.436, power=1.71, crowd=1.51):
    price, worth = float(o["price"][0]), []
    for need, left in zip(o["need"].tolist(), o["steps_left"].tolist(), strict=True):
        energy = min(need, 3.5)
        lost = clip(need - 3.5 * (left - 1), 0, energy)
        later = base + urge * (math.ceil(need / 3.5) / max(left, 1)) ** power
        worth.append(lost + (energy - lost) * later - energy * price)
    action = np.zeros(4, np.int8)
    for rank, i in enumerate(sorted(range(4), key=lambda i: -worth[i])):
        action[i] = worth[i] > crowd * (rank >= 2)
    return action


class TwoEchelon(Sim):
    """Order for a warehouse (two days) and ship to two shops (overnight). Unmet demand is lost."""

    def __init__(self):
        # warehouse, due tomorrow, due the day after, the two shops
        self.observation_space = box([0] * 5, [400, 120, 120, 150, 150])
        self.action_space = box([0] * 3, [120, 80, 80])

    def start(self, rng):
        return rng.uniform([20, 20, 20, 20, 10], [100, 60, 60, 60, 40])

    def advance(self, action, rng):
        depot, due, later, *shops = self.state
        order, ship = clip(action[0], 0, 120), [clip(x, 0, 80) for x in action[1:]]
        filled, reward = min(depot / max(sum(ship), 1e-9), 1), -4 * order
        for i, mean in enumerate((30, 15)):
            sold = min(shops[i], rng.gamma(6, mean / 6))
            reward += 10 * sold - 0.5 * (shops[i] - sold)
            shops[i] = min(shops[i] - sold + filled * ship[i], 150)
        depot = max(depot - filled * sum(ship), 0)
        return [min(depot + due, 400), later, order, *shops], reward - 0.15 * depot, False


def echelon_rule(o, total=210.0, first=82.5, second=41.7, smooth=0.492, pull=0.926):
    order = 45 + smooth * (total - o.sum())
    ship = 30 + pull * (first - 30 - o[3]), 15 + pull * (second - 15 - o[4])
    return np.float32([clip(order, 0, 120), *(clip(x, 0, 80) for x in ship)])


FACILITIES = [
    Task("Reactor", limited(Reactor, 150), threshold(-6.2, 140.5), 10_000, reactor_rule),
    Task("Neutraliser", limited(Neutraliser, 120), threshold(-510.8, -1.7), 5_000, ph_rule),
    Task("Offices", limited(Offices, 144), threshold(-967.5, -66.0), 15_000, offices_rule),
    Task("Admission", limited(Admission, 200), threshold(329.8, 591.5), 10_000, optimum(Admission)),
    Task(
        "ChargingBays", limited(ChargingBays, 144), threshold(-335.2, -197.7), 20_000, charging_rule
    ),
    Task("TwoEchelon", limited(TwoEchelon, 100), threshold(9088.5, 24129.0), 12_000, echelon_rule),
]
