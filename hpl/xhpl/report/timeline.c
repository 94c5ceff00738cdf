/* --trace, in Chrome's trace-event format: a process for each rank, a thread for each track. */
#include "hpl/xhpl/report/parts.h"

static const char *track_name(int track) {
  if (track >= TRACK_TRANSFERS) return "transfers";
  return track == TRACK_HOST        ? "host"
         : track == GPU_QUEUE_PANEL ? "panel"
         : track == GPU_QUEUE_ROWS  ? "rows"
                                    : "bulk";
}

static const char *detail_name(int track) {
  return track >= TRACK_TRANSFERS ? "bytes_sent" : track == TRACK_HOST ? "rank" : "column";
}

static void write_name(FILE *to, const char *what, const TraceEvent *event, const char *name) {
  fprintf(to, "{\"ph\":\"M\",\"name\":\"%s\",\"pid\":%d,\"tid\":%d,\"args\":{\"name\":", what,
          event->rank, event->track);
  json_write_text(to, name);
  fputs("}},\n", to);
}

static void write_events(FILE *to, const Machine *machine, const Trace *trace) {
  unsigned named = 0; /* a bit for each of this rank's tracks */
  for (int i = 0; i < trace->count; i++) {
    const TraceEvent *event = &trace->events[i];
    if (i == 0 || event->rank != event[-1].rank) {
      char name[96];
      snprintf(name, sizeof name, "rank %d on %s", event->rank, machine->ranks[event->rank].host);
      write_name(to, "process_name", event, name);
      named = 0;
    }
    if (!(named >> event->track & 1))
      write_name(to, "thread_name", event, track_name(event->track));
    named |= 1U << event->track;
    fprintf(to, "{\"ph\":\"X\",\"name\":\"%s\",\"pid\":%d,\"tid\":%d,\"ts\":%.1f,\"dur\":%.1f",
            event->name, event->rank, event->track, 1e6 * event->start, 1e6 * event->seconds);
    if (event->detail >= 0)
      fprintf(to, ",\"args\":{\"%s\":%lld}", detail_name(event->track), (long long)event->detail);
    fputs(i + 1 < trace->count ? "},\n" : "}\n", to);
  }
}

bool write_timeline(const char *path, const Machine *machine, const Trace *trace) {
  Replacement file;
  if (!replacement_open(&file, path)) return cannot_write(path);
  fputs("{\"traceEvents\":[\n", file.stream);
  write_events(file.stream, machine, trace);
  fputs("]}\n", file.stream);
  if (!replacement_close(&file, true)) return cannot_write(path);
  say("wrote trace=\"%s\" events=%d steps_kept=2/%d events_dropped=%.0f", path, trace->count,
      trace->period, trace->dropped);
  return true;
}
