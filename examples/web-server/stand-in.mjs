// @ts-check
// Prints a Keras epoch each second for two minutes, and uses no GPU.
import { setTimeout as sleep } from 'node:timers/promises';

const EPOCHS = 120;
for (let epoch = 1; epoch <= EPOCHS; epoch++) {
  console.log(`Epoch ${epoch}/${EPOCHS}\n9/9 - 1s - loss: ${(1 / epoch).toFixed(4)}`);
  await sleep(1000);
}
