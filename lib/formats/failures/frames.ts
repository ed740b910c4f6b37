// The Python traceback that belongs to a message.
import type { Phase } from '../../contract/diagnosis';
import { ofEveryTrainer } from '../../trainers';
import type { LogLine } from './clean';
import type { Message } from './messages';

export interface Frame {
  index: number;
  /** `path:function`, with forward slashes. */
  place: string;
}

const FRAME_FORMS = [
  /File "([^"]{1,400})", line \d{1,9}, in ([\w<>.]{1,100})/,
  // IPython 8 and rich, then earlier IPython.
  /(\S{1,400}\.py):\d{1,9},? in ([\w<>.]{1,100})/,
  /(\S{1,400}\.py)(?:\]\(\S{1,100}\))? in ([\w<>.]{1,100})\(/,
];
const LONGEST_FRAME = 1000;
const START = /(?<!Original )Traceback \(most recent/;
const REACH_BEFORE = 300;
const REACH_AFTER = 40;
/** How many lines may lie between a message and a traceback that follows it, or the next frame. */
const WIDEST_GAP = 25;

const VALIDATION_FILES = ofEveryTrainer(({ validatesIn }) => validatesIn).join('|');
/** These hold whatever runs inside them. */
const OUTER_PHASES: readonly [Phase, RegExp][] = [
  [
    'validation',
    new RegExp(
      String.raw`/(?:${VALIDATION_FILES})\.py:|[:._](?:validate|validation\w*|evaluate|(?:evaluation|prediction)_loop|prediction_step|torch_pad_and_concatenate|nested_concat)$`,
    ),
  ],
  ['dataloader', /\/utils\/data\/|\/multiprocessing\/(?:reductions|queues)\.py|:spawn_main$/],
  ['backward', /[:._]backward$/],
];
/** Of these the innermost counts: an optimizer may run the forward pass as its closure. */
const INNER_PHASES: readonly [Phase, RegExp][] = [
  ['forward', /[:._]forward$|[:.](?:_call_impl|compute_loss)$|\/nn\/functional\.py:/],
  ['optimizer', /\/optim\/|[:.]optim\w*step$/],
  [
    'load',
    /\/module\.py:(?:Module\.)?(?:_apply|to|cuda)$|\/serialization\.py|[:._](?:from_pretrained|load_(?!data|batch|im|audio|video|frame|sample)\w+)$/,
  ],
];
/** These move or build weights, which an offloaded model does in each forward pass too. So they count only outside one. */
const LOADING = new RegExp(
  [
    String.raw`/module\.py:\S*(?:convert|<lambda>)$`,
    String.raw`/(?:pipeline|modeling)_utils\.py:(?:\w+\.)?(?:to|cuda)$`,
    String.raw`/nn/(?:modules|parallel)/\w+\.py:(?:\w+\.)?__init__$|/nn/init\.py:|/safetensors/`,
    String.raw`/deepspeed/__init__\.py:|/bitsandbytes/nn/modules\.py:(?:\w+\.)?(?:to|cuda|_quantize)$`,
    '[:._](?:set_module_(?:quantized_)?tensor_to_device|caching_allocator_warmup|dispatch_model|move_model_to_device)$',
    '[:._](?:from_config|from_single_file|create_quantized_param|create_weights|model_to_device|prepare_model\\w*|get_peft_model)$',
  ].join('|'),
);

/** Outermost first. Some loggers print the frames after the message. */
export function framesOf(lines: readonly LogLine[], { first, last }: Message): Frame[] {
  const rank = lines[first]?.rank ?? null;
  const walk = (from: number, step: number, reach: number): Frame[] => {
    const frames: Frame[] = [];
    for (let i = from, gap = 0; lines[i] && Math.abs(i - from) < reach && gap < WIDEST_GAP; i += step) {
      const line = lines[i]!;
      if (rank !== null && line.rank !== null && line.rank !== rank) continue;
      const place = placeIn(line.text);
      if (place !== null) frames.push({ index: i, place });
      gap = place === null ? gap + 1 : 0;
      if (line.followsGap || (START.test(line.text) && (step < 0 || frames.length > 0))) break;
    }
    return frames;
  };
  const before = walk(first - 1, -1, REACH_BEFORE).reverse();
  return before.length > 0 ? before : walk(last + 1, 1, REACH_AFTER);
}

export function phaseOf(frames: readonly Frame[]): { phase: Phase; frame?: Frame } {
  for (const [phase, pattern] of OUTER_PHASES) {
    const frame = frames.find(({ place }) => pattern.test(place));
    if (frame) return { phase, frame };
  }
  for (const frame of frames.toReversed()) {
    const phase = INNER_PHASES.find(([, pattern]) => pattern.test(frame.place))?.[0];
    if (phase) return { phase, frame };
  }
  const frame = frames.findLast(({ place }) => LOADING.test(place));
  return frame ? { phase: 'load', frame } : { phase: 'unknown' };
}

function placeIn(text: string): string | null {
  if (text.length > LONGEST_FRAME || !text.includes(' in ')) return null;
  for (const form of FRAME_FORMS) {
    const match = form.exec(text);
    if (match) return `/${match[1]!.replaceAll('\\', '/')}:${match[2]!}`;
  }
  return null;
}
