"""The real node in another process, and a probe that talks to it over DDS."""

import itertools
import time
from contextlib import ExitStack
from pathlib import Path

from support import require

require("rclpy")

from lifecycle_msgs.srv import ChangeState, GetState  # noqa: E402
from rcl_interfaces.srv import SetParametersAtomically  # noqa: E402
from rclpy.executors import SingleThreadedExecutor  # noqa: E402
from rclpy.parameter import Parameter  # noqa: E402
from rclpy.qos import ReliabilityPolicy  # noqa: E402

from pcsimp_ros.io.messages import CLOUD  # noqa: E402
from pcsimp_ros.ros import qos  # noqa: E402
from pcsimp_ros.ros.launcher import node_process, wait_for  # noqa: E402
from pcsimp_ros.ros.messages import fill, message_class  # noqa: E402
from pcsimp_ros.ros.player import ros_node  # noqa: E402

TRANSITIONS = {"configure": 1, "cleanup": 2, "activate": 3, "deactivate": 4}
BOTH_INPUTS = {"points": "points", "scan": "scan"}
_numbers = itertools.count()


class Graph(ExitStack):
    """Everything lives in a namespace of its own. Callbacks run only while a method waits."""

    def __init__(self, folder):
        super().__init__()
        self.folder, self.namespace = folder, f"/test{next(_numbers)}"
        self.probe = self.enter_context(
            ros_node("probe", ["--ros-args", "-r", f"__ns:={self.namespace}"])
        )
        self._executor = SingleThreadedExecutor(context=self.probe.context)
        self._executor.add_node(self.probe)
        self.callback(self._executor.shutdown)
        self._clients = {}
        self.process = None

    @property
    def remaps(self):
        """These put a node into the namespace, with its global topics."""
        names = "/tf", "/tf_static", "/diagnostics", "/clock"
        return {"__ns": self.namespace} | {name: self.namespace + name for name in names}

    def start(self, remaps=None, **parameters):
        log = self.enter_context((self.folder / "node.log").open("w"))
        parameters = {"map_file": str(self.folder / "map.pcd"), **parameters}
        self.process = self.enter_context(
            node_process(parameters, (remaps or {}) | self.remaps, log)
        )

    @property
    def log(self):
        return (self.folder / "node.log").read_text()

    def until(self, holds, seconds=20):
        def spun():
            for _ in range(20):
                self._executor.spin_once(timeout_sec=0)
            return holds()

        wait_for(spun, f"line {holds.__code__.co_firstlineno}", seconds)

    def stay_away(self, seconds):
        """Lets time pass where that is itself the test's input, such as a rate or a hold-up."""
        end = time.monotonic() + seconds
        self.until(lambda: time.monotonic() > end, seconds + 20)

    def wait_until_known(self):
        """Waits until the node has discovered all that the probe has made so far.

        DDS announces a participant's endpoints in order, and the node answers a new client only
        once it knows that client's two.
        """
        if self.process is None:
            return
        client = self.probe.create_client(GetState, "pcsimp/get_state")
        self.until(lambda: client.service_is_ready())
        for _ in range(20):
            answer = client.call_async(GetState.Request())
            self._executor.spin_until_future_complete(answer, timeout_sec=1)
            if answer.done():
                break
        assert answer.done(), "the node does not answer"
        self.probe.destroy_client(client)

    @staticmethod
    def _profile(reliable, latched):
        profile = qos.profile(1000, latched=latched)
        profile.reliability = ReliabilityPolicy["RELIABLE" if reliable else "BEST_EFFORT"]
        return profile

    def listen(self, topic="pcsimp/points", kind=CLOUD, *, reliable=True, latched=False):
        """Returns the list that the messages arrive in."""
        inbox, profile = [], self._profile(reliable, latched)
        self.subscription = self.probe.create_subscription(
            message_class(kind), topic, inbox.append, profile
        )
        self.until(lambda: self.probe.count_publishers(self.probe.resolve_topic_name(topic)))
        self.wait_until_known()
        return inbox

    def sender(self, topic="points", kind=CLOUD, *, reliable=True, latched=False, is_heard=True):
        """Returns a function that publishes values or bytes, once the node has subscribed."""
        publisher = self.probe.create_publisher(
            message_class(kind), topic, self._profile(reliable, latched)
        )
        self.until(lambda: publisher.get_subscription_count() or not is_heard)
        self.wait_until_known()

        def send(values):
            publisher.publish(
                values if isinstance(values, bytes) else fill(message_class(kind)(), values)
            )

        send.close = lambda: self.probe.destroy_publisher(publisher)
        return send

    def play(self, entries, rate):
        """Sends a recording's entries at their own times."""
        topics = {topic.lstrip("/"): kind for topic, kind, _, _ in entries}
        senders = {t: self.sender(t, kind, latched=t == "tf_static") for t, kind in topics.items()}
        start = time.monotonic()
        for topic, _, recorded, values in entries:
            time.sleep(max(start + (recorded - entries[0][2]) / 1e9 / rate - time.monotonic(), 0))
            senders[topic.lstrip("/")](values)

    def request(self, service, kind, request=None):
        if service not in self._clients:
            self._clients[service] = self.probe.create_client(kind, f"pcsimp/{service}")
            self.until(lambda: self._clients[service].service_is_ready())
            self.wait_until_known()
        return self._clients[service].call_async(request or kind.Request())

    def call(self, *arguments):
        future = self.request(*arguments)
        self.until(lambda: future.done())
        return future.result()

    def set(self, **values):
        parameters = [
            Parameter(name, value=value).to_parameter_msg() for name, value in values.items()
        ]
        request = SetParametersAtomically.Request(parameters=parameters)
        return self.call("set_parameters_atomically", SetParametersAtomically, request).result

    def transition(self, name):
        request = ChangeState.Request()
        request.transition.id = TRANSITIONS[name]
        return self.call("change_state", ChangeState, request).success

    def diagnosis(self, holds):
        """Waits for a status that `holds`. Its message is under the key `message`."""
        inbox = self.listen("diagnostics", "diagnostic_msgs/DiagnosticArray")

        def latest():
            status = inbox[-1].status[0]
            return {
                "message": status.message,
                "name": status.name,
                "level": status.level,
                **{v.key: v.value for v in status.values},
            }

        self.until(lambda: inbox and holds(latest()))
        self.probe.destroy_subscription(self.subscription)
        return latest()

    def threads(self):
        return len(list(Path(f"/proc/{self.process.pid}/task").iterdir()))


def stamps(messages):
    return [m.header.stamp.sec * 10**9 + m.header.stamp.nanosec for m in messages]
