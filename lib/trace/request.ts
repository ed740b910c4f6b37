// Checks the arguments of traceModel, and words them for the Python side.
import { resolve } from 'node:path';
import * as v from 'valibot';
import { PRECISIONS, type Precision } from '../contract/job';
import {
  checkArray,
  CHECKED_LATER,
  checkNumber,
  checkOneOf,
  checkOptionNames,
  checkOptions,
  outOfRange,
  wrongType,
} from '../contract/misuse';
import { checkText } from '../estimate/job-check';
import { checkPython, PYTHON_OPTIONS, type PythonOptions } from './python';

/** One argument of the model, without the batch dimension. */
export interface TraceInput {
  shape: readonly number[];
  /** PyTorch's name for it. Default: `float32`. */
  dtype?: string | undefined;
  /** Passes it as a keyword argument. Either every input has a name or none has. */
  name?: string | undefined;
}

export interface TraceOptions extends PythonOptions {
  inputs?: readonly (TraceInput | readonly number[])[] | undefined;
  /** Instead of `inputs`: a function that takes a batch size and returns the arguments, as a tuple or a dict. */
  batch?: string | undefined;
  /** A function that takes the model and the arguments, and returns the loss. */
  loss?: string | undefined;
  /** Default: all. Fewer take less time. */
  precisions?: readonly Precision[] | undefined;
  /** The size that stands for the sequence in the inputs. Default: that of the first row of integers, if any. */
  sequenceLength?: number | undefined;
}

interface Place {
  path: string;
  name: string;
}

export interface TraceRequest {
  build: Place;
  batch: Place | null;
  loss: Place | null;
  inputs: { shape: readonly number[]; dtype: string; name: string | null }[];
  precisions: Precision[];
  sequenceLength: number | null;
}

const OPTIONS = {
  ...v.entriesFromList(['inputs', 'batch', 'loss', 'precisions', 'sequenceLength'], CHECKED_LATER),
  ...PYTHON_OPTIONS,
};
const DTYPES =
  'float32 float16 bfloat16 float64 int64 int32 int16 int8 uint8 bool complex64 float half double long int'.split(' ');
const MOST_INPUTS = 100;
const MOST_DIMENSIONS = 16;
const LARGEST_SIZE = 2 ** 31;

export function requestFrom(build: string, options: TraceOptions): TraceRequest {
  checkOptions('traceModel', options, OPTIONS);
  const { inputs, batch, loss, precisions = PRECISIONS, sequenceLength } = options;
  const place = placeOf('build', build);
  if ((inputs === undefined) === (batch === undefined)) {
    throw new TypeError(`traceModel needs either inputs or batch; got ${inputs ? 'both' : 'neither'}`);
  }
  checkArray('precisions', precisions, { min: 1, max: 100 });
  for (const precision of precisions) checkOneOf('precisions', precision, PRECISIONS);
  if (sequenceLength !== undefined)
    checkNumber('sequenceLength', sequenceLength, { min: 2, max: LARGEST_SIZE, integer: true });
  checkPython(options);
  return {
    build: place,
    batch: batch === undefined ? null : placeOf('batch', batch, place.path),
    loss: loss === undefined ? null : placeOf('loss', loss, place.path),
    inputs: inputs === undefined ? [] : inputsOf(inputs),
    precisions: PRECISIONS.filter((precision) => precisions.includes(precision)),
    sequenceLength: sequenceLength ?? null,
  };
}

/** A bare name is looked for in `usualPath`. */
function placeOf(option: string, text: unknown, usualPath?: string): Place {
  checkText(option, text);
  const [, path = usualPath, name] = /^(?:(.+):)?([\p{L}_][\p{L}\p{N}_]*)$/u.exec(text) ?? [];
  if (path === undefined || name === undefined) {
    throw outOfRange(option, `a file and a function in it, such as "net.py:${option}"`, text);
  }
  return { path: resolve(path), name };
}

function inputsOf(given: NonNullable<TraceOptions['inputs']>): TraceRequest['inputs'] {
  checkArray('inputs', given, { min: 1, max: MOST_INPUTS });
  const inputs = given.map((each, i) => {
    const owner = `inputs[${i}]`;
    if (typeof each !== 'object') throw wrongType(owner, 'a shape such as [3, 224, 224], or { shape, dtype }', each);
    const input = (Array.isArray(each) ? { shape: each } : each) as TraceInput;
    checkOptionNames(owner, input, ['shape', 'dtype', 'name']);
    const { shape, dtype = 'float32', name } = input;
    checkArray(`${owner}.shape`, shape, { max: MOST_DIMENSIONS });
    for (const size of shape) checkNumber(`${owner}.shape`, size, { min: 1, max: LARGEST_SIZE, integer: true });
    checkOneOf(`${owner}.dtype`, dtype, DTYPES);
    if (name !== undefined) checkText(`${owner}.name`, name);
    return { shape, dtype, name: name ?? null };
  });
  const names = new Set(inputs.map(({ name }) => name).filter(Boolean));
  if (names.size > 0 && names.size < inputs.length) {
    throw new TypeError('Either each of the inputs must have a name of its own, or none may have one');
  }
  return inputs;
}
