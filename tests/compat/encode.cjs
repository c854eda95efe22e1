// Prints the ids and the decoded text of each text on stdin, as transformers.js gives them for a folder.
const fs = require("node:fs");
const { AutoTokenizer, env } = require("@huggingface/transformers");

async function main(folder) {
  env.allowRemoteModels = false;
  const tokenizer = await AutoTokenizer.from_pretrained(folder, { local_files_only: true });
  const rows = JSON.parse(fs.readFileSync(0, "utf8")).map((text) => {
    const ids = tokenizer.encode(text);
    return [ids, ids.length && ids.every(Number.isInteger) ? tokenizer.decode(ids) : ""];
  });
  process.stdout.write(JSON.stringify(rows));
}

main(process.argv[2]);
