// For the benchmark. "create" prints a sandbox's ID; "up ID FILE" and "down ID FILE" move a file.
import { createReadStream, createWriteStream } from 'node:fs'
import { Readable, Writable } from 'node:stream'

import { Sandbox } from 'e2b'

import { create } from './envd-client.mjs'

const [step, id, file] = process.argv.slice(2)
if (step === 'create') {
  console.log((await create('base', { timeoutMs: 3_600_000 })).sandboxId)
} else {
  const { files } = await Sandbox.connect(id)
  if (step === 'up') await files.write('/tmp/large', Readable.toWeb(createReadStream(file)))
  else await (await files.read('/tmp/large', { format: 'stream' })).pipeTo(Writable.toWeb(createWriteStream(file)))
}
