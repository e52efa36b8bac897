"""Generated alert storms. Each template makes several failures, which differ in one word or one code."""

import re
import uuid
from collections.abc import Callable
from datetime import UTC, datetime
from random import Random

from profiles_score import Sample

STORM = 8
TRACE = """
\tat com.zaxxer.hikari.pool.HikariPool.getConnection(HikariPool.java:181)
\tat org.hibernate.engine.jdbc.internal.StatementPreparerImpl.prepareQueryStatement(StatementPreparerImpl.java:151)
\tat org.springframework.orm.jpa.JpaTransactionManager.doBegin(JpaTransactionManager.java:467)
\tat org.springframework.aop.framework.ReflectiveMethodInvocation.proceed(ReflectiveMethodInvocation.java:186)
\tat org.apache.catalina.core.ApplicationFilterChain.internalDoFilter(ApplicationFilterChain.java:227)
\tat org.springframework.web.servlet.DispatcherServlet.doDispatch(DispatcherServlet.java:1067)
\tat org.springframework.security.web.access.ExceptionTranslationFilter.doFilter(ExceptionTranslationFilter.java:122)
\tat io.micrometer.observation.Observation.observeChecked(Observation.java:603)
\tat jakarta.servlet.http.HttpServlet.service(HttpServlet.java:658)
\tat org.apache.catalina.valves.ErrorReportValve.invoke(ErrorReportValve.java:93)
\tat org.apache.coyote.AbstractProcessorLight.process(AbstractProcessorLight.java:63)
\tat org.apache.tomcat.util.net.SocketProcessorBase.run(SocketProcessorBase.java:49)
\tat java.base/java.util.concurrent.ThreadPoolExecutor.runWorker(ThreadPoolExecutor.java:1136)"""
BROWSER = '"-" "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/120.0 Safari/537.36"'

# <name> varies within a storm. [[a|b]] tells one failure from another.
MESSAGES = [
    "connection to <ip>:<n> [[refused|reset|closed]] after <n> ms, attempt <n>",
    "upstream <ip>:<n> answered request <uuid> with status [[500|502|503]]",
    "write of block <hex> at offset <n> failed: errno=[[5|13|28]]",
    "container <hex> in pod <pod> stopped with exit code [[1|137|139]]",
    "job <uuid> could not [[read|write|lock]] its checkpoint after <n> retries, and will be put back on the queue",
    "certificate for client <ip> is [[expired|revoked|untrusted]], serial <hex>",
    "[[memory|disk|inode]] usage on <host> is <n> units above its limit for <n> seconds",
    "query <hex> failed: ORA-[[00942|01017|12541]] on session <n>",
    "[[password|publickey]] login failed for user <user> from <ip> port <n>",
    "replica <host> is <n> entries behind; [[pausing|resuming]] reads for shard <n>",
    "request <uuid> failed with java.sql.[[SQLTimeoutException|SQLSyntaxErrorException]]" + TRACE,
    "request <uuid> by <user> was [[denied|throttled]]" + TRACE,
    "worker <n> lost its lease <hex>: [[timeout|preempted|evicted]]",
    "GET <ip> HTTP/1.1 [[403|404|500]] <n> " + BROWSER.replace('"', ""),
    "build <n> stopped: error [[E0308|E0499|CS1002]] in unit <hex>",
    "delivery <hex> to <user>@example.org bounced, server said [[421|550|552]]",
]
FORMATS = [
    "<syslog> <host> {service}[<n>]: {message}",
    "<iso> ERROR [{service}] [thread-<n>] {message}",
    'time=<iso> level=error service={service} trace=<hex> msg="{message}"',
    '{{"ts":<epoch>,"level":"error","logger":"{service}","pod":"<pod>","msg":"{message}"}}',
    '<ip> - - [<clf>] {service} "{message}"',
]
SERVICES = "billing search gateway mailer ledger catalog scheduler uploads sessions indexer".split()
USERS = "root admin alice bob carol deploy guest oracle postgres ubuntu".split()


def variables(random: Random) -> dict[str, Callable[[], str]]:
    def time(layout: str) -> Callable[[], str]:
        return lambda: datetime.fromtimestamp(random.randint(1_700_000_000, 1_730_000_000), UTC).strftime(layout)

    def suffix(length: int) -> str:
        return "".join(random.choices("bcdfghjklmnpqrstvwxz2456789", k=length))

    return {
        "syslog": time("%b %d %H:%M:%S"),
        "iso": time("%Y-%m-%dT%H:%M:%SZ"),
        "clf": time("%d/%b/%Y:%H:%M:%S +0000"),
        "epoch": lambda: f"{random.uniform(1.7e9, 1.73e9):.3f}",
        "ip": lambda: "10." + ".".join(str(random.randrange(256)) for _ in range(3)),
        "n": lambda: str(random.randrange(10 ** random.randint(1, 5))),
        "hex": lambda: f"{random.getrandbits(48):012x}",
        "uuid": lambda: str(uuid.UUID(int=random.getrandbits(128))),
        "host": lambda: f"node-{random.randrange(40)}",
        "pod": lambda: f"app-{suffix(10)}-{suffix(5)}",
        "user": lambda: random.choice(USERS),
    }


def storms(random: Random) -> list[Sample]:
    values = variables(random)
    samples = []
    for message in MESSAGES:
        before, failures, after = re.split(r"\[\[|\]\]", message)
        for layout, service in zip(FORMATS * 2, SERVICES, strict=True):
            for failure in failures.split("|"):
                template = layout.format(service=service, message=before + failure + after)
                for _ in range(STORM):
                    line = re.sub(r"<(\w+)>", lambda name: values[name[1]](), template)
                    samples.append(Sample({"text": line}, template, service + message, message.splitlines()[0][:70]))
    return samples
