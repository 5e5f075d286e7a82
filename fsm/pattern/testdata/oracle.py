"""Reads flags, a pattern and texts from each line, all in hexadecimal. Prints where re finds matches and groups."""
import re, signal, sys, warnings

warnings.simplefilter("ignore")
signal.signal(signal.SIGVTALRM, signal.default_int_handler)
for line in sys.stdin:
    flags, source, *texts = [bytes.fromhex(field).decode() for field in line.rstrip("\n").split(",")]
    try:
        pattern = re.compile(source, sum(getattr(re, flag.upper()) for flag in flags))
    except re.error:
        print("refused")
        continue
    answer = ""
    try:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.2)
        for text in texts:
            for match in pattern.finditer(text):
                answer += str([len(text[:at].encode()) if at >= 0 else at for span in match.regs for at in span])
            answer += ";"
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    except (KeyboardInterrupt, SystemError):  # it backtracks without end, or finds its own groups wrong
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        answer = "unknown"
    print(answer)
