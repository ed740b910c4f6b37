import type { RecordedEvent, Recording } from '../../contract/recording';
import type { Remedy } from '../../contract/remedy';
import { formatBytes } from '../../contract/units';
import { clearedMessage } from '../event-lines';
import { describePlace, isSnapshot } from '../replay-view';
import { leakHeadline, leakSection } from './leak-section';
import { markup } from './markup';
import type { Page } from './page';
import { breakdownSection, list, remedyList, section, table, type Row } from './sections';
import { labelOf, timelineSection } from './timeline';

const MOST_EVENTS_LISTED = 500;

export function replayPage(file: string, recording: Recording): Page {
  const { devices, events, estimate, plan, notes, isSimulated } = recording;
  const told = events.filter(({ type }) => type !== 'epoch');
  const suspected = devices.flatMap((device) => device.suspectedBottlenecks);
  // A checklist is out of date once the leak has a name, and so is the cure of a leak that was withdrawn.
  const named = new Set(
    told.flatMap((event) => (event.type === 'oom-risk' && event.leaks.length > 0 ? event.cause : [])),
  );
  const isOutdated = (event: RecordedEvent): boolean =>
    event.type === 'leak' || (event.type === 'oom-risk' && event.leaks.length === 0 && named.has(event.cause));
  const advice = [...told.filter((event) => !isOutdated(event)), ...suspected];
  const remedies = [
    ...recording.leaks.flatMap((leak) => leak.remedies),
    ...advice.flatMap((event) => ('remedies' in event ? event.remedies : [])),
    ...(plan?.remedies ?? []),
  ];
  const unlisted = told.length - MOST_EVENTS_LISTED;
  return {
    subject: isSimulated ? `${file}, a SIMULATED run` : file,
    ...verdictOn(recording),
    sections: [
      ...recording.leaks.map(leakSection),
      ...devices.map((device) => timelineSection(recording, device)),
      section(
        'What the watcher said',
        table(told.slice(0, MOST_EVENTS_LISTED).map((event) => eventRow(recording, event))),
        list(unlisted > 0 ? [`${unlisted} later events are not listed here; --json has them.`] : []),
      ),
      section('Seen too briefly to be sure', list(suspected.map(({ message }) => message))),
      section('What to try', remedyList(firstOfEach(remedies))),
      section(
        'What will not help',
        list([...new Set(advice.flatMap((event) => ('wontHelp' in event ? event.wontHelp : [])))]),
      ),
      breakdownSection(estimate),
      section('Notes', list(notes)),
    ],
  };
}

function verdictOn(recording: Recording): Pick<Page, 'headline' | 'tone'> {
  const { events, devices } = recording;
  const risks = events.filter((event) => event.type === 'oom-risk');
  if (risks[0]) {
    const tone = risks.some(({ level }) => level === 'critical') ? 'bad' : 'warning';
    return {
      headline: `Out-of-memory risk (${risks[0].cause}), first seen at ${describePlace(risks[0].at, recording.axis)}.`,
      tone,
    };
  }
  const [leak] = recording.leaks;
  if (leak) return { headline: leakHeadline(leak), tone: 'warning' };
  if (devices.length === 0) return { headline: 'No GPU was watched, and no leak was left standing.', tone: 'note' };
  const kinds = new Set(events.flatMap((event) => (event.type === 'bottleneck' ? event.kind : [])));
  if (kinds.size > 0) return { headline: `The run was slowed: ${[...kinds].join(', ')}.`, tone: 'warning' };
  const peakBytes = Math.max(0, ...devices.map(({ peakUsedBytes }) => peakUsedBytes ?? 0));
  if (devices.every((device) => isSnapshot(device, recording.memory)))
    return { headline: `Memory was read only once, at ${formatBytes(peakBytes)}; its peak is unknown.`, tone: 'note' };
  const peak = peakBytes > 0 ? `Memory peaked at ${formatBytes(peakBytes)}` : 'No memory in use was recorded';
  if (devices.some(({ trend }) => trend === 'creep'))
    return { headline: `${peak} and was still growing.`, tone: 'warning' };
  const isStable = devices.length > 0 && devices.every(({ trend }) => trend === 'stable');
  if (!isStable) return { headline: `${peak}; its trend is unknown.`, tone: 'note' };
  return events.some(({ type }) => type === 'creep')
    ? { headline: `${peak} after growing for a while, and was stable at the end.`, tone: 'note' }
    : { headline: `${peak} and was stable.`, tone: 'good' };
}

function eventRow(recording: Recording, event: RecordedEvent): Row {
  const { label, tone } = labelOf(event);
  const message = event.type === 'risk-cleared' ? clearedMessage(event) : 'message' in event && event.message;
  return [describePlace(event.at, recording.axis), markup`<b class="${tone}">${label}</b> ${message}`];
}

function firstOfEach(remedies: readonly Remedy[]): Remedy[] {
  const byId = new Map<string, Remedy>();
  for (const remedy of remedies) if (!byId.has(remedy.id)) byId.set(remedy.id, remedy);
  return [...byId.values()];
}
